// Read-only SQL on a PostgreSQL, MySQL or MariaDB database that the operator granted.

/** @import { Kind } from "./index.js" */

import { host } from "./host.js";

/**
 * A running statement. A `long` cell is a `bigint`.
 * @typedef {object} Rows
 * @property {[name: string, kind: Kind][]} columns
 * @property {Iterable<any[]>} rows They can be gone through once.
 */

/**
 * Runs one query on the need `sql.NAME`, with `parameters` for `$1`, `$2` and so on.
 * @param {string} name
 * @param {string} statement
 * @param {...unknown} parameters
 */
export function query(name, statement, ...parameters) {
  return host.query(name, statement, parameters);
}
