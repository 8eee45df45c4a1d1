// Polls the host, and shows the view that the address names.
// A view is `{ element, update, move }`. `update` gets each new snapshot of the host, and `move` is called when the
// address changes within the view.

import { get, sleep, superseding } from "./api.js";
import { connectorView, stateBadge } from "./connector.js";
import { fill, h, region } from "./dom.js";
import { zone } from "./format.js";
import { banners, linkBadge, unreachable } from "./link.js";
import { overview } from "./overview.js";
import { pathView, templateView } from "./path.js";
import { pathList } from "./paths.js";
import { address, go, place } from "./place.js";
import { recordCounters } from "./rates.js";

const POLL_INTERVAL = 2000;

const part = (id) => document.getElementById(id);
const showHost = region(part("host"), (text) => text);
const showLink = region(part("link"), linkBadge);
const showBanners = region(part("banners"), (status, lostAt) => [
  lostAt && unreachable(lostAt),
  status && banners(status),
]);
const showConnectors = region(part("connectors"), connectorList);
const paths = pathList(part("paths"));
const nextView = superseding();

let snapshot, view, viewKey;

function connectorList(connectors, { connector, path, template }) {
  const item = (href, current, ...content) => h("li", h("a", { href, "aria-current": current }, content));
  const items = connectors.map(({ name, ...standing }) =>
    item(address({ connector: name }), name === connector, h("span", name), stateBadge(standing)),
  );
  return [h("h2", "Connectors"), h("ul", item("#", !(connector || path || template), h("span", "Overview")), items)];
}

function navigate() {
  const { path, template, connector, utc } = place();
  part("zone").textContent = `Times in ${zone()}`;
  part("utc").checked = Boolean(utc);
  paths.move();
  const key = JSON.stringify([path, template, connector, utc]);
  if (key === viewKey) return view.move?.();
  viewKey = key;
  const signal = nextView();
  if (path) view = pathView({ path, template }, signal);
  else if (template) view = templateView({ template });
  else if (connector) view = connectorView(connector, paths.search, signal);
  else view = overview();
  fill(document.querySelector("main"), view.element).scrollTo(0, 0);
  // On a phone the view lies above the list that was tapped.
  scrollTo(0, 0);
  if (snapshot) show();
}

function show() {
  const { status, connectors } = snapshot;
  const { path, template, connector } = place();
  const subject = path ?? template ?? connector ?? status.host;
  document.title = `${status.simulated ? "[simulator] " : ""}${subject} · Bulkhead`;
  showHost(`${status.version} on ${status.host}`);
  showConnectors(
    connectors.map(({ name, state, gravest_note }) => ({ name, state, gravest_note })),
    { path, template, connector },
  );
  view.update?.(snapshot);
}

async function poll() {
  let lostAt;
  for (;;) {
    try {
      const [{ now, ...status }, connectors] = await Promise.all([get("status"), get("connectors")]);
      [snapshot, lostAt] = [{ now, status, connectors }, undefined];
    } catch {
      lostAt ??= Date.now();
    }
    document.body.classList.toggle("stale", Boolean(lostAt));
    showBanners(snapshot?.status, lostAt);
    showLink(lostAt ? undefined : snapshot.status);
    if (!lostAt) {
      recordCounters(snapshot);
      paths.update(snapshot);
      show();
    }
    await sleep(POLL_INTERVAL);
  }
}

part("utc").onchange = ({ target }) => go({ utc: target.checked && 1 });
addEventListener("hashchange", navigate);
navigate();
poll();
