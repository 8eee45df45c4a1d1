// What the host offers in every call, beside `console`; and the host as the rest of the helper sees it.

/** @import { Layout } from "./index.js" */
/** @import { FileInfo } from "./files.js" */
/** @import { Options, Response } from "./http.js" */
/** @import { Rows } from "./sql.js" */

/**
 * @param {string} what
 * @returns {(...args: unknown[]) => never}
 */
const missing = (what) => () => {
  throw new Error(`there is no ${what}; name its need in manifest.toml, or in a test use bulkhead/testing.js`);
};

/** Real in a component, and the harness's stand-in in a test. */
export const host = {
  /** @type {(need: string) => boolean} */
  isGranted: missing("host"),
  /** @type {(subject: string, problem: string, dropped: number) => void} */
  report: missing("host"),
  /** @type {(name: string) => FileInfo[]} */
  listFiles: missing("folder"),
  /** @type {(name: string, path: string, offset: number, length: number) => Uint8Array} */
  readFile: missing("folder"),
  /** @type {(url: URL, options: Options) => Response} */
  send: missing("HTTP source"),
  /** @type {(name: string, statement: string, parameters: unknown[]) => Rows} */
  query: missing("database"),
  /** @type {(key: string) => Uint8Array | undefined} */
  indexGet: missing("index"),
  /** @type {(key: string, value: Uint8Array) => void} */
  indexPut: missing("index"),
  /** @type {(prefix: string) => void} */
  indexRemovePrefix: missing("index"),
  /** @type {(milliseconds: number) => number} */
  timer: missing("host"),
  /** @type {(name: string) => number} */
  watchFiles: missing("folder"),
  /** @type {(name: string, pathWithQuery: string) => number} */
  eventSource: missing("HTTP source"),
  /** @type {(feed: number) => void} */
  close: missing("host"),
  /** @type {(subscription: bigint, layout: Layout, rows: unknown[][]) => void} */
  emit: missing("host"),
  /** @type {(subscription: bigint, reason: string) => void} */
  fault: missing("host"),
};

/**
 * Whether a need such as `sql.db` is granted. Only one with `optional = true` may not be.
 * @param {string} need
 */
export function isGranted(need) {
  return host.isGranted(need);
}

/**
 * Tells the operator that `subject` has a `problem` that cost `dropped` values. Say what mends it.
 * @param {string} subject
 * @param {string} problem
 */
export function report(subject, problem, dropped = 0) {
  host.report(subject, problem, dropped);
}
