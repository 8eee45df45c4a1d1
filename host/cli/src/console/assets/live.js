// The live value of a series.

import { RETRY_AFTER, Refusal, events, everySecond, sleep, superseding } from "./api.js";
import { badge, h, region } from "./dom.js";
import { ago, reading, roundedUp, time } from "./format.js";

/** Each try on a failing connector adds to its failures, so these are rarer. */
const RETRY_AFTER_REFUSAL = 10_000;

/** Keeps `element` showing the newest value of the column that `trend` draws. `heard` gets each new row's time. */
export function liveValue(element, path, { axis, column, clock, heard }, lifetime) {
  const nextStream = superseding(lifetime);
  const draw = region(element, (reason, value, age, facts) =>
    reason
      ? [badge("warn", "no live value"), h("div.muted", reason)]
      : [h("div.figure", value), h("div.muted", badge(...age), " ", facts)],
  );
  let newest;
  const cell = (name) => newest.rows[0]?.[newest.columns.findIndex((column) => column.name === name)];

  function show() {
    if (!newest) return;
    const [at, quality] = [cell(axis), cell("Quality")];
    // That is also how the host marks an outage, with a time at which nothing was measured.
    if (quality === 0 && cell(column()) === null) return draw("It is null, with quality 0, as during an outage.");
    const age = ago(clock.now() - Date.parse(at));
    const facts = [at && time(at), quality !== undefined && `quality ${quality}`].filter(Boolean).join(" · ");
    const standing = quality < 192 ? ["warn", age ?? "not good"] : age ? ["neutral", age] : ["good", "live"];
    draw(undefined, reading(cell(column()) ?? "null"), standing, facts);
  }

  // A browser has only six connections to a host, so a hidden tab gives its stream up.
  async function follow() {
    const signal = nextStream();
    while (!signal.aborted && !document.hidden) {
      let error = new Error("The host closed the stream.");
      try {
        for await (const { name, data } of events("live", { path }, signal)) {
          if (name === "ended") throw new Refusal(data);
          newest = data;
          show();
          heard(roundedUp(cell(axis)));
        }
      } catch (caught) {
        error = caught;
      }
      if (signal.aborted) return;
      newest = undefined;
      draw(error instanceof TypeError ? "The host does not answer." : error.message);
      await sleep(error.fault ? RETRY_AFTER_REFUSAL : RETRY_AFTER);
    }
  }

  everySecond(show, lifetime);
  document.addEventListener("visibilitychange", follow, { signal: lifetime });
  follow();
  return {
    /** A subscription only ever moves on. This takes a newest row that was found by reading, which may lie further back. */
    correct(row) {
      newest &&= row;
      show();
    },
  };
}
