// Runs a connector in Node.js, so that `node --test` and a debugger work on it with no WebAssembly.

/** @import { Catalog, Layout, Settings } from "./index.js" */
/** @import { Event } from "./live.js" */
/** @import { Rows } from "./sql.js" */

import { readFileSync, readdirSync, statSync } from "node:fs";
import { join, sep } from "node:path";

import { columns } from "./cells.js";
import { host } from "./host.js";
import { Response } from "./http.js";
import { ConfigurationError, NotServed } from "./index.js";
import { Subscription, startCallbacks } from "./live.js";

/** @typedef {{ method: string, url: URL, headers: Record<string, string>, body: string | Uint8Array }} Sent */

/**
 * @typedef {object} Grants Each by the name of its need.
 * @property {Record<string, string>} [files] A folder's path.
 * @property {Record<string, (request: Sent) => unknown>} [http] Gives a `Response`, or a value to send as JSON.
 * @property {Record<string, (statement: string, parameters: unknown[]) => Rows>} [sql]
 */

/** Stands in for the host. It keeps each phase's rights and checks rows against the catalog, but mends nothing. */
export class Harness {
  /** @type {Map<string, Uint8Array>} */
  index = new Map();
  /** @type {[path: string, row: unknown[]][]} */
  emitted = [];
  /** @type {[path: string, reason: string][]} */
  faulted = [];
  /** @type {[subject: string, problem: string, dropped: number][]} */
  reports = [];
  /** @type {Set<number>} */
  feeds = new Set();

  #connector;
  #settings;
  #grants;
  /** @type {Map<string, Layout>} */
  #paths = new Map();
  /** @type {Map<string, Layout>} */
  #templates = new Map();
  /** @type {string[]} */
  #subscribed = [];
  #feedsOpened = 0;
  /** @type {ReturnType<typeof startCallbacks> | undefined} */
  #callbacks;

  /**
   * @param {Record<string, any>} connector As `import * as connector` gives it.
   * @param {{ settings?: Settings } & Grants} [options]
   */
  constructor(connector, { settings = {}, ...grants } = {}) {
    this.#connector = connector;
    this.#settings = settings;
    this.#grants = grants;
  }

  /** Runs `describe`, and publishes its catalog and index if it succeeds. */
  describe() {
    const draft = new Map(this.index);
    return this.#serve("describe", draft, () => {
      /** @type {Catalog} */
      const catalog = this.#connector.describe(this.#settings);
      [this.#paths, this.#templates, this.index] = [new Map(catalog.paths), new Map(catalog.templates), draft];
      return { ...catalog, paths: this.#paths, templates: this.#templates };
    });
  }

  /**
   * Reads a window of a path that the last `describe` declared.
   * @param {string} path
   * @param {Date} start
   * @param {Date} end
   */
  getRange(path, start, end) {
    const request = { path, parameters: this.#route(path).parameters, start, end };
    return this.#serve("getRange", this.index, () => {
      const { layout, rows } = this.#connector.getRange(request, this.#settings);
      return this.#checked(path, layout, Array.from(rows));
    });
  }

  /** @param {string} path */
  subscribe(path) {
    const subscription = new Subscription(BigInt(this.#subscribed.push(path)), path, this.#route(path).parameters);
    this.#live((callbacks) => callbacks.subscribe(subscription));
    return subscription;
  }

  /** @param {Subscription} subscription */
  unsubscribe(subscription) {
    this.#live((callbacks) => callbacks.unsubscribe(subscription.id));
  }

  /**
   * Delivers an event on every open feed.
   * @param {Omit<Event, "feed">} event
   */
  deliver(event = { kind: "tick" }) {
    this.#live((callbacks) => Array.from(this.feeds).forEach((feed) => callbacks.onEvent({ feed, ...event })));
  }

  /** @param {string} path */
  #route(path) {
    const concrete = this.#paths.get(path);
    if (concrete) return { layout: concrete, parameters: {} };
    for (const [template, layout] of this.#templates) {
      const parameters = match(template, path);
      if (parameters) return { layout, parameters };
    }
    throw new NotServed();
  }

  /**
   * @param {string} path
   * @param {Layout} layout
   * @param {unknown[][]} rows
   */
  #checked(path, layout, rows) {
    const [declared, given] = [this.#route(path).layout, layout].map(({ columns }) => columns.toSorted().join("; "));
    if (declared !== given) throw new TypeError(`${path} has the columns ${declared}, not ${given}`);
    columns(layout, rows);
    return rows;
  }

  /** @param {(callbacks: ReturnType<typeof startCallbacks>) => void} call */
  #live(call) {
    this.#serve("live", this.index, () => call((this.#callbacks ??= startCallbacks(this.#connector, this.#settings))));
  }

  /**
   * @template T
   * @param {string} phase
   * @param {Map<string, Uint8Array>} index
   * @param {() => T} call
   */
  #serve(phase, index, call) {
    const before = { ...host };
    Object.assign(host, this.#hostIn(phase, index));
    try {
      return call();
    } finally {
      Object.assign(host, before);
    }
  }

  /**
   * @param {string} phase
   * @param {Map<string, Uint8Array>} index
   * @returns {typeof host}
   */
  #hostIn(phase, index) {
    const only = (/** @type {string} */ allowed, /** @type {string} */ what) => {
      if (phase !== allowed) throw new Error(`only the ${allowed} phase may ${what}`);
    };
    const openFeed = () => {
      only("live", "open a feed");
      this.feeds.add(++this.#feedsOpened);
      return this.#feedsOpened;
    };
    const { files, http, sql } = this.#grants;
    const needs = Object.entries(this.#grants).flatMap(([kind, all]) => Object.keys(all).map((name) => `${kind}.${name}`));
    return {
      isGranted: (need) => needs.includes(need),
      report: (...report) => void this.reports.push(report),
      listFiles: (name) => listFiles(granted("files", files, name)),
      readFile: (name, path, offset, length) =>
        readFileSync(join(granted("files", files, name), path)).subarray(offset, offset + length),
      send(url, { method = "GET", headers = {}, body = "" }) {
        const answer = granted("http", http, url.host)({ method, url, headers, body });
        const response = answer instanceof Response ? answer : new Response(url, 200, JSON.stringify(answer));
        return Object.assign(response, { url, method });
      },
      query: (name, statement, parameters) => granted("sql", sql, name)(statement, parameters),
      indexGet: (key) => index.get(key),
      indexPut(key, value) {
        only("describe", "write the index");
        index.set(key, value);
      },
      indexRemovePrefix(prefix) {
        only("describe", "write the index");
        for (const key of index.keys()) if (key.startsWith(prefix)) index.delete(key);
      },
      timer: openFeed,
      watchFiles: openFeed,
      eventSource: openFeed,
      close: (feed) => void this.feeds.delete(feed),
      emit: (id, layout, rows) => {
        only("live", "emit");
        const path = this.#subscribed[Number(id) - 1];
        for (const row of this.#checked(path, layout, rows)) this.emitted.push([path, row]);
      },
      fault: (id, reason) => void this.faulted.push([this.#subscribed[Number(id) - 1], reason]),
    };
  }
}

/**
 * @template T
 * @param {string} capability
 * @param {Record<string, T> | undefined} grants
 * @param {string} name
 */
function granted(capability, grants, name) {
  if (!grants?.[name]) throw new ConfigurationError(`${capability}.${name} is not granted; give it to the Harness`);
  return grants[name];
}

/** @param {string} folder */
function listFiles(folder) {
  const paths = readdirSync(folder, { recursive: true, encoding: "utf8" }).map((path) => path.replaceAll(sep, "/"));
  return paths.filter((path) => !/(^|\/)\./.test(path)).flatMap((path) => {
    const stat = statSync(join(folder, path));
    return stat.isFile() ? [{ path, size: stat.size, modified: stat.mtime }] : [];
  });
}

/**
 * The values of a template's parameters, if it matches the path.
 * @param {string} template
 * @param {string} path
 */
function match(template, path) {
  const [left, parameters] = [path.split("/"), /** @type {Record<string, string>} */ ({})];
  for (const segment of template.split("/")) {
    const [, name, isRest] = segment.match(/^\[([^:]+)(:path)?\]$/) ?? [];
    const value = left.splice(0, isRest ? left.length : 1).join("/");
    if (name ? value === "" : value !== segment) return undefined;
    if (name) parameters[name] = value;
  }
  return left.length === 0 ? parameters : undefined;
}
