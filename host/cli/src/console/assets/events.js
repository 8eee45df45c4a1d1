// Failures, denials, loads and outages, as lists.

import { badge, callout, empty, h } from "./dom.js";
import { time } from "./format.js";
import { address } from "./place.js";

const CAUSES = { plugin: "the plugin", source: "its source", configuration: "the configuration", host: "the host" };
/** The backtraces that are unfolded, so that they stay so when a list is redrawn. */
const unfolded = new Set();

function backtrace({ message, backtrace: frames }) {
  const ontoggle = ({ target }) => (target.open ? unfolded.add(message) : unfolded.delete(message));
  const list = h(
    "ol",
    frames.map((frame) => h("li", frame)),
  );
  return (
    frames.length > 0 && h("details", { open: unfolded.has(message), ontoggle }, h("summary", "Guest backtrace"), list)
  );
}

/** Why one of the page's own reads has no answer. */
export function refusal({ title, message, status, fault }) {
  if (title) return callout("bad", title, h("p", message));
  if (!status) return callout("warn", "The host does not answer. Trying again.");
  if (!fault) return callout("warn", "There is nothing to show.", h("p", message));
  return callout(
    "bad",
    `The call failed. Cause: ${CAUSES[fault.blame]} (${fault.kind}).`,
    h("p", message),
    backtrace(fault),
  );
}

// Each of these gives an entry's heading and its body.
export const failure = (fault) => [
  [badge("bad", `${fault.kind}, caused by ${CAUSES[fault.blame]}`), h("code", fault.path)],
  [h("p", fault.message), backtrace(fault)],
];
export const denial = ({ capability, phase, rule }) => [
  [badge("warn", `denied in ${phase}`), h("code", capability)],
  h("p", rule),
];
export const happening = (text) => [[], h("p", text)];

/** Joins each run of entries that say the same. */
function runs(entries) {
  const joined = [];
  const saying = (entry) => JSON.stringify([entry?.connector, entry?.what]);
  for (const entry of entries) {
    if (saying(joined.at(-1)) === saying(entry)) joined.at(-1).times += 1;
    else joined.push({ ...entry, times: 1 });
  }
  return joined;
}

/** Lists `{ time, what }` entries, each with its `connector` if it has one. */
export function eventList(entries, describe, ifNone) {
  const item = ({ time: at, what, connector, times }) => {
    const [heading, body] = describe(what);
    const owner = connector && h("a", { href: address({ connector }) }, connector);
    const repeats = times > 1 && badge("neutral", `× ${times}`);
    return h("li", h("div.row", h("time", { datetime: at }, time(at)), owner, heading, repeats), body);
  };
  return entries.length ? h("ul.events.scroll", runs(entries).map(item)) : empty(ifNone);
}
