// Between JavaScript's values and the host's columns. Cells are checked here because typed arrays would turn a wrong
// one into NaN or another number without a word.

/** @import { Column, Schema, Values } from "bulkhead:connector/types@0.1.0" */
/** @import { Kind, Layout } from "./index.js" */

const UNIX_EPOCH = 621_355_968_000_000_000n;
const TICKS_PER_MILLISECOND = 10_000n;
const GUID = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i;

/** @param {bigint} ticks */
export function fromTicks(ticks) {
  // Division rounds toward zero, so it comes first, while the number is not negative.
  return new Date(Number(ticks / TICKS_PER_MILLISECOND - UNIX_EPOCH / TICKS_PER_MILLISECOND));
}

/** @param {Date} date */
export function toTicks(date) {
  return BigInt(date.getTime()) * TICKS_PER_MILLISECOND + UNIX_EPOCH;
}

/** @type {Record<Kind, { fits(cell: unknown): boolean, list(cells: any[]): Values["val"] }>} */
const ENCODINGS = {
  "date-time": {
    fits: (cell) => cell instanceof Date && !Number.isNaN(cell.getTime()),
    list: (cells) => BigInt64Array.from(cells, (cell) => (cell === null ? 0n : toTicks(cell))),
  },
  double: { fits: (cell) => typeof cell === "number", list: (cells) => Float64Array.from(cells) },
  int: { fits: (cell) => typeof cell === "number" && (cell | 0) === cell, list: (cells) => Int32Array.from(cells) },
  long: {
    fits: (cell) => Number.isSafeInteger(cell) || (typeof cell === "bigint" && BigInt.asIntN(64, cell) === cell),
    list: (cells) => BigInt64Array.from(cells, (cell) => BigInt(cell ?? 0)),
  },
  boolean: { fits: (cell) => typeof cell === "boolean", list: (cells) => cells.map(Boolean) },
  text: { fits: (cell) => typeof cell === "string", list: (cells) => cells.map((cell) => cell ?? "") },
  guid: {
    fits: (cell) => typeof cell === "string" && GUID.test(cell),
    list: (cells) => cells.map((cell) => cell ?? "00000000-0000-0000-0000-000000000000"),
  },
};

/**
 * @param {Layout} layout
 * @returns {Schema}
 */
export function schema({ columns, timeAxis }) {
  const unknown = columns.find(([, kind]) => !Object.hasOwn(ENCODINGS, kind));
  if (unknown) throw new TypeError(`the kind of the column ${unknown[0]} must be one of ${Object.keys(ENCODINGS)}`);
  return { fields: columns.map(([name, kind]) => ({ name, kind })), timeAxis };
}

/**
 * @param {Layout} layout
 * @param {unknown[][]} rows
 * @returns {Column[]}
 */
export function columns(layout, rows) {
  if (rows.some((row) => row.length !== layout.columns.length)) {
    throw new TypeError(`each row must have one cell for each of ${layout.columns.map(([name]) => name).join(", ")}`);
  }
  return layout.columns.map(([name, kind], position) => {
    const { fits, list } = ENCODINGS[kind];
    const cells = rows.map((row) => row[position]);
    const misfit = cells.findIndex((cell) => cell !== null && !fits(cell));
    if (misfit >= 0) {
      throw new TypeError(`a cell does not fit the ${kind} column ${name}: the ${typeof cells[misfit]} ${cells[misfit]}`);
    }
    const values = /** @type {Values} */ ({ tag: kind, val: list(cells) });
    return { name, values, nulls: cells.includes(null) ? cells.map((cell) => cell === null) : [] };
  });
}
