// Pushing the live values of the catalog's `pushed` paths.
//
// connector.js may export `start(settings)`, `subscribe(subscription, settings)`, `unsubscribe(subscription, settings)`
// and `onEvent(event, settings)`. They share one instance, so its variables last. Only they may use this module.

/** @import { Layout, Settings } from "./index.js" */

import { host } from "./host.js";

/**
 * What a feed reports. After `interrupted`, fault the subscriptions that depend on it.
 * @typedef {object} Event
 * @property {number} feed
 * @property {"tick" | "files-changed" | "connected" | "message" | "interrupted"} kind
 * @property {string} [topic] A message's name.
 * @property {Uint8Array} [payload]
 * @property {string} [reason] Why the connection was lost.
 */

/** @type {Map<bigint, Subscription>} */
const open = new Map();

/** Atlas's interest in one path. If nothing is emitted when it starts, the host reads the current value. */
export class Subscription {
  /**
   * @param {bigint} id
   * @param {string} path
   * @param {Record<string, string>} parameters
   */
  constructor(id, path, parameters) {
    this.id = id;
    this.path = path;
    this.parameters = parameters;
  }

  /**
   * @param {Layout} layout
   * @param {Iterable<unknown[]>} rows
   */
  emit(layout, rows) {
    const all = Array.from(rows);
    if (all.length > 0) host.emit(this.id, layout, all);
  }

  /**
   * Ends it because its values can no longer be trusted. The host marks them as bad, and subscribes again.
   * @param {string} reason
   */
  fault(reason) {
    host.fault(this.id, reason);
    open.delete(this.id);
  }
}

/** Those that have begun, and not ended. */
export function subscriptions() {
  return Array.from(open.values());
}

/**
 * A feed that ticks at each multiple of the interval since the Unix epoch.
 * @param {number} seconds
 */
export function timer(seconds) {
  return host.timer(Math.round(seconds * 1000));
}

/**
 * A feed of the changes in the folder granted for `files.NAME`. It also reports once at the start.
 * @param {string} name
 */
export function watchFiles(name) {
  return host.watchFiles(name);
}

/**
 * A feed of the server-sent events at `http://NEED/...`.
 * @param {string | URL} url
 */
export function eventSource(url) {
  const { host: need, pathname, search } = new URL(url);
  return host.eventSource(need, pathname + search);
}

/** @param {number} feed */
export function close(feed) {
  host.close(feed);
}

/**
 * Starts a connector's live callbacks, each of which it may leave out. This is for the component and the harness.
 * @param {Record<string, any>} connector
 * @param {Settings} settings
 */
export function startCallbacks(connector, settings) {
  open.clear();
  connector.start?.(settings);
  return {
    /** @param {Subscription} subscription */
    subscribe(subscription) {
      if (!connector.subscribe && !connector.onEvent) {
        throw new TypeError("a path is pushed, but connector.js exports neither `subscribe` nor `onEvent`");
      }
      open.set(subscription.id, subscription);
      try {
        connector.subscribe?.(subscription, settings);
      } catch (error) {
        open.delete(subscription.id);
        throw error;
      }
    },
    /** @param {bigint} id */
    unsubscribe(id) {
      const subscription = open.get(id);
      if (open.delete(id)) connector.unsubscribe?.(subscription, settings);
    },
    /** @param {Event} event */
    onEvent: (event) => void connector.onEvent?.(event, settings),
  };
}
