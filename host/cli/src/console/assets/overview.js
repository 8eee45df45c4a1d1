// The whole host at a glance.

import { stateBadge } from "./connector.js";
import { card, empty, h, region, tile } from "./dom.js";
import { eventList, failure, happening } from "./events.js";
import { count, rate } from "./format.js";
import { linkState } from "./link.js";
import { address } from "./place.js";
import { rateTiles, rates, sparkline } from "./rates.js";

const LATEST = 20;

export function overview() {
  const [tiles, table, failures, history] = [h("div.tiles"), h("div.scroll"), h("div"), h("div")];
  const warnings = h("div");
  const showWarnings = region(warnings, warningList);
  const showTiles = region(tiles, hostTiles);
  const showTable = region(table, connectorTable);
  const showFailures = region(failures, (entries) => eventList(entries, failure, "Nothing has failed."));
  const showHistory = region(history, (entries) => eventList(entries, happening, "Nothing has been loaded yet."));
  const lists = h("div.halves", card("Recent failures", failures), card("Loads, outages and recoveries", history));
  return {
    element: h("div.stack", h("h1", "Overview"), tiles, card("Connectors", table), warnings, lists),
    update({ status, connectors, now }) {
      showTiles(status, connectors, now);
      showTable(
        connectors.map((one) => ({ ...one, callRates: rates("calls", [one]), rowRates: rates("rows", [one]) })),
      );
      showWarnings(connectors.flatMap(({ name, warnings }) => warnings.map((text) => ({ name, text }))));
      showFailures(latest(connectors, "recent_failures"));
      showHistory(latest(connectors, "history"));
    },
  };
}

function hostTiles(status, connectors) {
  const [tone, word] = linkState(status);
  const url = h("div.one-line", { title: status.link.url }, status.link.url);
  return [tile("Atlas", h(`span.${tone}`, word), url), rateTiles(connectors)];
}

function latest(connectors, list) {
  const all = connectors.flatMap((report) => report[list].map((entry) => ({ ...entry, connector: report.name })));
  return all.sort((a, b) => Date.parse(b.time) - Date.parse(a.time)).slice(0, LATEST);
}

function warningList(warnings) {
  const item = ({ name, text }) => h("li", h("a", { href: address({ connector: name }) }, name), " ", text);
  return warnings.length > 0 && card("Warnings about sources", h("ul.events.scroll", warnings.map(item)));
}

function connectorTable(connectors) {
  if (!connectors.length) return empty("There are none. Add a [connectors.NAME] table to the configuration.");
  const rows = ({ name, state, gravest_note, manifest, failures, last_error, callRates, rowRates }) => [
    h(
      "tr",
      h("td.name", h("a", { href: address({ connector: name }) }, name)),
      h("td", stateBadge({ state, gravest_note })),
      h("td.muted", manifest ? `${manifest.name} ${manifest.version}` : "–"),
      h("td.number", sparkline(callRates)),
      h("td.number", rate(callRates.at(-1))),
      h("td.number", rate(rowRates.at(-1))),
      h(failures ? "td.number.bad" : "td.number", count(failures)),
    ),
    state !== "serving" && last_error && h("tr.problem", h("td"), h("td", { colspan: 6 }, last_error)),
  ];
  const texts = ["Name", "State", "Plugin", ""].map((title) => h("th", title));
  const numbers = ["Calls/s", "Rows/s", "Failures"].map((title) => h("th.number", title));
  return h("table.grid.tight", h("thead", h("tr", texts, numbers)), h("tbody", connectors.map(rows)));
}
