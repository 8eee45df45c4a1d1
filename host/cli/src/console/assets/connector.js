// One connector: its health, what has happened to it, and what it may reach.

import { get } from "./api.js";
import { badge, callout, card, empty, h, region, tile } from "./dom.js";
import { denial, eventList, failure, happening } from "./events.js";
import { count, counted } from "./format.js";
import { address } from "./place.js";
import { rateTiles } from "./rates.js";

/** Each state's tone, and what it means where that needs saying. */
const STATES = {
  loading: ["neutral", "Calls wait until it is ready."],
  serving: ["good"],
  degraded: ["warn", "It serves, but not as it should."],
  held: ["warn", "An upgrade is held for your approval. The previous version serves meanwhile."],
  paused: ["bad", "Most of its bindings keep timing out, so calls get the failure answer for a while."],
  failed: ["bad", "It cannot be loaded, so its charts are empty."],
};
const SEVERITIES = { info: "neutral", warning: "warn", error: "bad" };

/** A connector that serves is not green while it has a complaint about its source. */
export function stateBadge({ state, gravest_note }) {
  const hasComplaint = state === "serving" && ["warning", "error"].includes(gravest_note);
  return hasComplaint
    ? badge(SEVERITIES[gravest_note], `serving, with ${gravest_note}s`)
    : badge(STATES[state][0], state);
}

/** Says on a path's page that its connector is not as it should be. */
export function trouble({ name, state, last_error }) {
  const [tone, meaning] = STATES[state];
  const link = h("a", { href: address({ connector: name }) }, name);
  return callout(tone, [link, ` is ${state}. ${meaning}`], last_error && h("pre", last_error));
}

/** `searchPaths` narrows the sidebar's list. */
export function connectorView(name, searchPaths, signal) {
  const [top, tiles, failures, denials, history] = [h("div.stack"), h("div.tiles"), h("div"), h("div"), h("div")];
  const [reach, notes] = [h("div"), h("div")];
  const showTop = region(top, heading);
  const showFailures = region(failures, (entries) => eventList(entries, failure, "Nothing has failed."));
  const showDenials = region(denials, (entries) =>
    eventList(entries, denial, "Neither this run nor the audit log has a denial of it."),
  );
  const showHistory = region(history, (entries) => eventList(entries, happening, "It has not been loaded yet."));
  const [showReach, showNotes] = [region(reach, reachTable), region(notes, noteList)];
  const cards = h(
    "div.stack",
    tiles,
    card("Recent failures", failures),
    notes,
    card("What it may reach", reach),
    h("div.halves", card("Denials", denials), card("Loads, outages and recoveries", history)),
  );
  cards.hidden = true;
  const showTiles = region(tiles, (report, paths) => {
    const browse = h("button.link", { onclick: () => searchPaths(`${name}/`) }, "List them");
    return [rateTiles([report]), tile("Paths", count(paths), browse)];
  });

  async function update({ connectors, now }) {
    const report = connectors.find((connector) => connector.name === name);
    if (!report) {
      cards.hidden = true;
      return showTop(name);
    }
    // The page has its own banner for a host that does not answer.
    const details = await get(`connectors/${encodeURIComponent(name)}`, {}, signal).catch(() => undefined);
    if (!details) return;
    showTop(name, report, details.plugin);
    showTiles(report, details.paths, now);
    showFailures(report.recent_failures);
    showDenials(report.recent_denials);
    showHistory(report.history);
    showReach(details.reach, report.used);
    showNotes(details.notes, details.more_notes);
    cards.hidden = false;
  }
  return { element: h("div.stack", top, cards), update };
}

function heading(name, report, configured) {
  if (!report) return [h("h1", name), callout("neutral", "The configuration has no connector of this name.")];
  const { state, manifest, origin, digest, repairs, notice, last_error } = report;
  const [tone, meaning] = STATES[state];
  const mended = repairs > 0 && badge("neutral", `${counted(repairs, "repair")} to its replies`);
  const code = [
    manifest && h("span", `${manifest.name} ${manifest.version}`),
    origin && h("code", origin),
    digest && h("code", `sha256 ${digest}`),
  ];
  return [
    h(
      "div",
      h("div.row", h("h1", name), stateBadge(report), mended),
      h("p", manifest?.description),
      digest && h("div.row.muted", "Running:", code),
      (state === "held" || origin !== configured) &&
        h("div.row.muted", "Configured, and not running:", h("code", configured)),
    ),
    meaning && callout(tone, meaning, last_error && h("pre", last_error)),
    notice && callout("warn", notice),
  ];
}

function reachTable(reach, used) {
  if (!reach) return empty("No code is running, so it reaches nothing.");
  const right = (words) => h(words === "no" ? "td.muted" : "td", words === "no" ? words : badge("good", words));
  const row = ({ capability, target, describe, get_range, live }) => {
    const uses = h("td.number.muted", Object.hasOwn(used, capability) && count(used[capability]));
    return h("tr", h("td", h("code", capability)), h("td", target), [describe, get_range, live].map(right), uses);
  };
  const titles = ["Capability", "Target", "Describe", "Range call", "Live"].map((title) => h("th", title));
  return h(
    "div.scroll.tall",
    h("table.grid", h("thead", h("tr", titles, h("th.number", "Uses"))), h("tbody", reach.map(row))),
  );
}

function noteList(notes, more) {
  const item = ({ severity, text }) => h("li", badge(SEVERITIES[severity], severity), " ", text);
  const rest = more > 0 && h("li.muted", `${count(more)} more; \`bulkhead paths\` lists them all.`);
  return notes.length > 0 && card("Notes on its source", h("ul.events.scroll", notes.map(item), rest));
}
