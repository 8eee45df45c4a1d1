// What a connector's `describe` and `getRange` take and give. Nothing here needs WebAssembly, so tests run in Node.js.

/** The OPC quality of a sound value. */
export const GOOD = 192;
/** The OPC quality of a doubtful value. */
export const UNCERTAIN = 64;
/** The OPC quality of a value that cannot be trusted. */
export const BAD = 0;

/** @typedef {"date-time" | "double" | "int" | "long" | "boolean" | "text" | "guid"} Kind */
/** @typedef {Record<string, unknown>} Settings The connector's `settings` table. */

/**
 * @typedef {object} Layout
 * @property {[name: string, kind: Kind][]} columns The cells of a row, in order.
 * @property {string} [timeAxis] Without one, it is a rowset.
 */

/**
 * Everything that a connector serves.
 * @typedef {object} Catalog
 * @property {Iterable<[string, Layout]>} [paths]
 * @property {Iterable<[string, Layout]>} [templates] Such as `Truck/[Id]`, or `Mill/[Tag:path]`, which admits `/`.
 * @property {number} [refreshSeconds] How soon `describe` should run again.
 * @property {Iterable<[string, { unit?: string, description?: string }]>} [labels] By path or template, for people.
 * @property {Iterable<Note>} [notes]
 * @property {Iterable<string>} [pushed] The paths and templates whose live values the connector emits.
 * @property {number} [pollSeconds] How often the host should poll the others, unless the operator has said.
 * @property {number} [reachSeconds] How far before a window the leading row is searched for, if the search gives up.
 */

/**
 * A remark for the operator. A warning says that not all is served, and an error that something is not.
 * @typedef {object} Note
 * @property {"info" | "warning" | "error"} severity
 * @property {string} text
 * @property {string} [path] The path that it is about, with those below it, if not all.
 */

/**
 * A path and a window, which includes both of its ends. They are rounded down to the millisecond.
 * @typedef {object} Request
 * @property {string} path
 * @property {Record<string, string>} parameters The values of a template's parameters, by name.
 * @property {Date} start
 * @property {Date} end
 */

/**
 * Rows, oldest first: the last at or before the request's start, and all from there to its end.
 * @typedef {object} Reply
 * @property {Layout} layout
 * @property {Iterable<unknown[]>} rows May be a generator. `null` is a null cell.
 */

/** The source has nothing at this path. This is not a failure. */
export class NotServed extends Error {}

/** A setting or grant is wrong, which the operator can mend. */
export class ConfigurationError extends Error {}

/** The source is down, or sent something unusable. Any other exception counts as a bug in the connector. */
export class SourceError extends Error {}

/**
 * `Timestamp`, `Value` and `Quality`: the names that Atlas's trends look for.
 * @param {Kind} value
 * @returns {Layout}
 */
export function series(value) {
  return { columns: [["Timestamp", "date-time"], ["Value", value], ["Quality", "int"]], timeAxis: "Timestamp" };
}
