// Calls to the host. The token travels in a header and never in a cookie, which other ports of the machine would get.

const TOKEN = "bulkhead-token";
/** For calls that nothing else would end. The host gives a read 30 seconds. */
const [PATIENCE, READ_PATIENCE] = [10_000, 40_000];
export const RETRY_AFTER = 3000;

/** An answer that is not a success. `fault` is there if a connector's call failed. */
export class Refusal extends Error {
  constructor(message, status, fault) {
    super(message);
    Object.assign(this, { status, fault });
  }
}

let signingIn, hasShownData;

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

/** Starts afresh, so that nothing which the old token showed stays on the page or in memory. */
function signOut() {
  sessionStorage.removeItem(TOKEN);
  location.reload();
  return new Promise(() => {});
}

async function request(route, query, signal, patience) {
  for (;;) {
    const token = sessionStorage.getItem(TOKEN);
    const headers = token ? { authorization: `Bearer ${token}` } : {};
    const response = await fetch(`api/${route}?${new URLSearchParams(query)}`, {
      headers,
      signal: AbortSignal.any([signal, patience && AbortSignal.timeout(patience)].filter(Boolean)),
    });
    hasShownData ||= response.ok;
    if (response.ok) return response;
    if (response.status === 401) {
      if (hasShownData) await signOut();
      if (token === sessionStorage.getItem(TOKEN)) await signIn();
    } else if (response.headers.get("content-type") === "application/json") {
      const fault = await response.json();
      throw new Refusal(fault.message, response.status, fault);
    } else {
      throw new Refusal((await response.text()).trim(), response.status);
    }
  }
}

export const get = async (route, query, signal) =>
  (await request(route, query, signal, signal ? READ_PATIENCE : PATIENCE)).json();

/** Saves an answer as a file, but only once all of it has come. */
export async function download(route, query, name) {
  const href = URL.createObjectURL(await (await request(route, query)).blob());
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), PATIENCE);
}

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

/**
 * Keeps calling `read(signal, quietly)`, which gives the milliseconds for which its answer will do. After an error, which
 * goes to `failed`, it tries again. Gives `now`, which starts it, and `soon`, for when something may have changed.
 */
export function keepFresh(read, failed, lifetime) {
  const nextRequest = superseding(lifetime);
  let [restUntil, due] = [Infinity, 0];

  async function run(quietly) {
    const [signal, began] = [nextRequest(), Date.now()];
    [restUntil, due] = [Infinity, Infinity];
    let lasts = RETRY_AFTER;
    try {
      lasts = await read(signal, quietly);
    } catch (error) {
      if (!signal.aborted) failed(error);
    }
    if (signal.aborted) return;
    // A slow source is never kept busy.
    restUntil = Date.now() + Math.min(10 * (Date.now() - began), READ_PATIENCE);
    due = Math.min(due, Date.now() + lasts);
  }

  everySecond(() => Date.now() >= Math.max(restUntil, due) && run(true), lifetime);
  return { now: () => run(false), soon: () => (due = 0) };
}
