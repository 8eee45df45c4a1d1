// Serves each tag of a JSON API as a time series.

/** @import { Catalog, Reply, Request } from "./bulkhead/index.js" */

import * as http from "./bulkhead/http.js";
import { GOOD, NotServed, series } from "./bulkhead/index.js";

const SERIES = series("double");

/** @returns {Catalog} */
export function describe() {
  const tags = items(http.get("http://api/tags"));
  return { paths: Array.from(tags, (tag) => [tag, SERIES]), refreshSeconds: 300 };
}

/**
 * @param {Request} request
 * @returns {Reply}
 */
export function getRange({ path, start, end }) {
  // This API starts with the last sample at or before `from`, which is the leading row that Atlas needs.
  const window = { from: start.toISOString(), to: end.toISOString() };
  const response = http.get(`http://api/tags/${encodeURIComponent(path)}/samples`, window);
  if (response.status === 404) throw new NotServed();
  return { layout: SERIES, rows: Array.from(items(response), ({ time, value }) => [new Date(time), value, GOOD]) };
}

/**
 * The items of a page, and of each page after it.
 * @param {http.Response} response
 */
function* items(response) {
  for (;;) {
    const page = response.json();
    yield* page.items;
    if (!page.next) return;
    response = response.follow(page.next);
  }
}
