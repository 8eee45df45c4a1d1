// Calls to the host. The token travels in a header and never in a cookie, which other ports of the machine would get.

const TOKEN = "bulkhead-token";
/** For calls that nothing else would end. */
const PATIENCE = 10_000;

/** An answer that is not a success. `fault` is there if a connector's call failed. */
export class Refusal extends Error {
  constructor(message, fault) {
    super(message);
    this.fault = fault;
  }
}

let signingIn;

/** Asks for the token, once for all the calls that lack it. */
function signIn() {
  return (signingIn ??= new Promise((resolve) => {
    const dialog = document.getElementById("sign-in");
    const form = dialog.querySelector("form");
    document.getElementById("refused").hidden = !sessionStorage.getItem(TOKEN);
    dialog.onclose = () => {
      // A header holds bytes, one for each character.
      sessionStorage.setItem(TOKEN, String.fromCharCode(...new TextEncoder().encode(form.elements.token.value)));
      form.reset();
      signingIn = undefined;
      resolve();
    };
    dialog.showModal();
  }));
}

async function request(route, query, signal) {
  for (;;) {
    const token = sessionStorage.getItem(TOKEN);
    const headers = token ? { authorization: `Bearer ${token}` } : {};
    const response = await fetch(`api/${route}?${new URLSearchParams(query)}`, {
      headers,
      signal: signal ?? AbortSignal.timeout(PATIENCE),
    });
    if (response.ok) return response;
    if (response.status === 401) {
      if (token === sessionStorage.getItem(TOKEN)) await signIn();
    } else if (response.headers.get("content-type") === "application/json") {
      const fault = await response.json();
      throw new Refusal(fault.message, fault);
    } else {
      throw new Refusal((await response.text()).trim());
    }
  }
}

export const get = async (route, query, signal) => (await request(route, query, signal)).json();

/** Yields the host's server-sent events. `EventSource` cannot send the token. */
export async function* events(route, query, signal) {
  const reader = (await request(route, query, signal)).body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (let chunk; !(chunk = await reader.read()).done;) {
    const blocks = (unfinished + chunk.value).split("\n\n");
    unfinished = blocks.pop();
    for (const block of blocks) {
      const [, name, data] = block.match(/^event: (\w+)\ndata: (.*)$/s) ?? [];
      if (name) yield { name, data: JSON.parse(data) };
    }
  }
}

/** Gives a function whose each call aborts the signal that it gave last, so that only the newest request counts. */
export function superseding(lifetime) {
  let controller;
  return () => {
    controller?.abort();
    controller = new AbortController();
    return lifetime ? AbortSignal.any([lifetime, controller.signal]) : controller.signal;
  };
}

export const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** Repeats `act` while the tab is in view, until `lifetime` is aborted. */
export function everySecond(act, lifetime) {
  const timer = setInterval(() => document.hidden || act(), 1000);
  lifetime.addEventListener("abort", () => clearInterval(timer));
}
