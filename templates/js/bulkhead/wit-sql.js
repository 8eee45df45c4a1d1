// Statements over the host's `sql`.

/** @import { Column, Scalar } from "bulkhead:connector/types@0.1.0" */

import { query } from "bulkhead:connector/sql@0.1.0";

import { fromTicks, toTicks } from "./cells.js";
import { host } from "./host.js";
import { release, throwing } from "./wit.js";

host.query = (name, statement, parameters) => {
  const cursor = throwing(query)(name, statement, parameters.map(scalar));
  return { columns: cursor.columns().map(({ field }) => [field.name, field.kind]), rows: rows(cursor) };
};

/** @param {import("bulkhead:connector/sql@0.1.0").Cursor} cursor */
function* rows(cursor) {
  const fetch = throwing(() => cursor.fetch());
  try {
    for (let chunk = fetch(); chunk; chunk = fetch()) {
      const columns = chunk.map(cells);
      for (let row = 0; row < (columns[0]?.length ?? 0); row++) yield columns.map((column) => column[row]);
    }
  } finally {
    release(cursor);
  }
}

/** @param {Column} column */
function cells({ values, nulls }) {
  /** @type {unknown[]} */
  const all = values.tag === "date-time" ? Array.from(values.val, fromTicks) : [...values.val];
  return all.map((cell, row) => (nulls[row] ? null : cell));
}

/**
 * @param {unknown} value
 * @returns {Scalar}
 */
function scalar(value) {
  if (value == null) return { tag: "null" };
  if (value instanceof Date) return { tag: "date-time", val: toTicks(value) };
  if (typeof value === "boolean") return { tag: "boolean", val: value };
  if (typeof value === "number") {
    return Number.isSafeInteger(value) ? { tag: "integer", val: BigInt(value) } : { tag: "double", val: value };
  }
  return { tag: "text", val: String(value) };
}
