// Finding the last row before a window, at a source that cannot be asked for it.

/** How far back the search goes unless it is told. State it as the catalog's `reachSeconds`. */
export const REACH_SECONDS = 30 * 86_400;
const FIRST_SPAN = 300_000;
const GROWTH = 8;
const YEAR_ONE = Date.parse("0001-01-01T00:00:00Z");

/**
 * Calls `lastIn` for windows that touch and grow, newest first, until it gives a row.
 * @template T
 * @param {Date} before
 * @param {(start: Date, end: Date) => T | undefined} lastIn
 */
export function lookBack(before, lastIn, { reachSeconds = REACH_SECONDS, maxSpanSeconds = Infinity } = {}) {
  if (!(maxSpanSeconds >= 0.001)) throw new RangeError("maxSpanSeconds must be positive");
  const oldest = Math.max(before.getTime() - reachSeconds * 1000, YEAR_ONE);
  for (let end = before.getTime(), span = FIRST_SPAN; end > oldest; end -= span, span *= GROWTH) {
    span = Math.min(span, maxSpanSeconds * 1000, end - oldest);
    const row = lastIn(new Date(end - span), new Date(end - 1));
    if (row != null) return row;
  }
  return undefined;
}
