// Polls the host, and shows the view that the address names.
// A view is `{ element, update }`; `update` gets each new snapshot of the host.

import { get, sleep, superseding } from "./api.js";
import { connectorView, stateBadge } from "./connector.js";
import { address, fill, h, region } from "./dom.js";
import { banners, linkBadge, unreachable } from "./link.js";
import { overview } from "./overview.js";
import { pathView, templateView } from "./path.js";
import { pathList } from "./paths.js";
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

let snapshot, view, place;

function connectorList(connectors, { connector, path, template }) {
  const item = (href, current, ...content) => h("li", h("a", { href, "aria-current": current }, content));
  const items = connectors.map(([name, state]) =>
    item(address({ connector: name }), name === connector, h("span", name), stateBadge(state)),
  );
  return [h("h2", "Connectors"), h("ul", item("#", !(connector || path || template), h("span", "Overview")), items)];
}

function navigate() {
  place = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  const signal = nextView();
  if (place.path) view = pathView(place, signal);
  else if (place.template) view = templateView(place);
  else if (place.connector) view = connectorView(place.connector, paths.search, signal);
  else view = overview();
  fill(document.querySelector("main"), view.element).scrollTo(0, 0);
  paths.mark(place.template ?? place.path);
  if (snapshot) show();
}

function show() {
  const { status, connectors } = snapshot;
  const subject = place.path ?? place.template ?? place.connector ?? status.host;
  document.title = `${status.simulated ? "[simulator] " : ""}${subject} · Bulkhead`;
  showHost(`${status.version} on ${status.host}`);
  showConnectors(
    connectors.map(({ name, state }) => [name, state]),
    place,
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

addEventListener("hashchange", navigate);
navigate();
poll();
