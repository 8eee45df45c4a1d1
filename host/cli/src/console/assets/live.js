// The live value of a series.

import { Refusal, events, everySecond, sleep, superseding } from "./api.js";
import { badge, fill, h } from "./dom.js";
import { ago, reading, time } from "./format.js";

const RETRY_AFTER = 5000;

/** Keeps `element` showing the newest value of the column that `trend` draws. */
export function liveValue(element, path, binding, trend, lifetime) {
  const nextStream = superseding(lifetime);
  let newest;

  function show() {
    const cell = (name) => newest.rows[0]?.[newest.columns.findIndex((column) => column.name === name)];
    const [at, quality] = [cell(binding.time_axis), cell("Quality")];
    const age = ago(trend.now() - Date.parse(at));
    const facts = [at && time(at), quality !== undefined && `quality ${quality}`].filter(Boolean).join(" · ");
    const value = h("div.figure", reading(cell(trend.column()) ?? "null"));
    fill(element, value, h("div.muted", age ? badge("neutral", age) : badge("good", "live"), " ", facts));
  }

  function stopped(reason) {
    newest = undefined;
    fill(element, badge("warn", "no live value"), h("div.muted", reason));
  }

  // A browser has only six connections to a host, so a hidden tab gives its stream up.
  async function follow() {
    const signal = nextStream();
    while (!signal.aborted && !document.hidden) {
      try {
        for await (const { name, data } of events("live", { path }, signal)) {
          if (name === "ended") throw new Refusal(data);
          newest = data;
          show();
        }
        stopped("The host closed the stream.");
      } catch (error) {
        if (signal.aborted) return;
        stopped(error.message);
        // Each attempt on a failing connector would add to its failures.
        if (error instanceof Refusal) return element.append(h("button", { onclick: follow }, "Try again"));
      }
      await sleep(RETRY_AFTER);
    }
  }

  everySecond(() => newest && show(), lifetime);
  document.addEventListener("visibilitychange", follow, { signal: lifetime });
  follow();
}
