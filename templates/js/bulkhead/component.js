// The component's entry point, which turns its exports into calls on connector.js.

/** @import * as wit from "bulkhead:connector/range@0.1.0" */
/** @import { Event } from "bulkhead:connector/feeds@0.1.0" */
/** @import { Target } from "bulkhead:connector/types@0.1.0" */
/** @import { Catalog, Layout, Reply, Request, Settings } from "./index.js" */

import { close, timer, watchFiles } from "bulkhead:connector/feeds@0.1.0";
import * as real from "bulkhead:connector/host@0.1.0";
import { get, put, removePrefix } from "bulkhead:connector/index@0.1.0";
import { write } from "bulkhead:connector/rows@0.1.0";
import { emit, fault } from "bulkhead:connector/subscriptions@0.1.0";

import * as connector from "../connector.js";
import * as cells from "./cells.js";
import { host } from "./host.js";
import { Subscription, startCallbacks } from "./live.js";
import "./needs.js";
import { blaming, throwing } from "./wit.js";

const CHUNK_ROWS = 4096;

host.isGranted = real.isGranted;
host.report = (subject, problem, dropped) => real.report(subject, problem, BigInt(dropped));
host.indexGet = throwing(get);
host.indexPut = throwing(put);
host.indexRemovePrefix = throwing(removePrefix);
host.timer = throwing(timer);
host.watchFiles = throwing(watchFiles);
host.close = close;
host.emit = (subscription, layout, rows) => throwing(emit)(subscription, cells.columns(layout, rows));
host.fault = throwing(fault);

/** @type {{ describe(settings: Settings): Catalog, getRange(request: Request, settings: Settings): Reply }} */
const { describe, getRange } = { ...connector };
if (!describe || !getRange) throw new TypeError("connector.js must export `describe` and `getRange`");

export const range = {
  /** @returns {wit.Catalog} */
  describe: () => blaming(() => {
    const catalog = describe(JSON.parse(real.settings()));
    const [pushed, notes] = [new Set(catalog.pushed), Array.from(catalog.notes ?? [])];
    annotate({ ...catalog, notes });
    const all = [...bindings("concrete", catalog.paths, pushed), ...bindings("template", catalog.templates, pushed)];
    for (const { path } of all) pushed.delete(path.val);
    for (const path of pushed) throw new TypeError(`${path} is pushed, but is none of the catalog's paths and templates`);
    return { bindings: all, notes, refreshSeconds: catalog.refreshSeconds };
  }),

  columns() {
    throw { tag: "plugin", val: "no binding has `columns-vary`" };
  },

  /** @type {(request: wit.Request) => wit.Applied} */
  getRange: ({ target, window }) => blaming(() => {
    const [start, end] = [window.start, window.end].map(cells.fromTicks);
    const request = { path: target.path, parameters: Object.fromEntries(target.parameters), start, end };
    const { layout, rows } = getRange(request, JSON.parse(real.settings()));
    const chunk = [];
    for (const row of rows) {
      if (chunk.push(row) === CHUNK_ROWS) write(cells.columns(layout, chunk.splice(0)));
    }
    if (chunk.length > 0) write(cells.columns(layout, chunk));
    return { filters: new Uint32Array(), sort: false, skip: false, limit: false };
  }),
};

/** @type {ReturnType<typeof startCallbacks>} */
let callbacks;

export const live = {
  start: () => blaming(() => {
    callbacks = startCallbacks(connector, JSON.parse(real.settings()));
  }),

  /** @type {(subscription: bigint, target: Target) => void} */
  subscribe: (id, { path, parameters }) => blaming(() => {
    callbacks.subscribe(new Subscription(id, path, Object.fromEntries(parameters)));
  }),

  /** @param {bigint} id */
  unsubscribe(id) {
    try {
      callbacks.unsubscribe(id);
    } catch (error) {
      real.log("error", `unsubscribe failed: ${error}`);
    }
  },

  /** @type {(feed: number, event: Event) => void} */
  onEvent: (feed, event) => blaming(() => {
    const details = event.tag === "message" ? event.val : event.tag === "interrupted" ? { reason: event.val } : {};
    callbacks.onEvent({ feed, kind: event.tag, ...details });
  }),
};

/** @param {Catalog} catalog */
function annotate({ labels = [], notes = [], reachSeconds, pollSeconds }) {
  for (const [path, { unit, description }] of labels) real.label(path, unit, description);
  for (const { severity, text, path } of notes) {
    if (!["info", "warning", "error"].includes(severity)) throw new TypeError(`${severity} is no severity of a note`);
    if (path !== undefined) real.scopeNote(text, path);
  }
  if (reachSeconds !== undefined) real.declareReach(BigInt(Math.floor(reachSeconds)));
  if (pollSeconds !== undefined) real.suggestPollInterval(BigInt(Math.round(pollSeconds * 1000)));
}

/**
 * @param {wit.BindingPath["tag"]} tag
 * @param {Iterable<[string, Layout]> | undefined} layouts
 * @param {Set<string>} pushed
 * @returns {wit.Binding[]}
 */
function bindings(tag, layouts, pushed) {
  return Array.from(layouts ?? [], ([val, layout]) => {
    return { path: { tag, val }, schema: cells.schema(layout), columnsVary: false, pushed: pushed.has(val) };
  });
}
