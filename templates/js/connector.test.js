import assert from "node:assert/strict";
import { test } from "node:test";

import { Response, transport } from "./bulkhead/http.js";
import { GOOD, SourceError } from "./bulkhead/index.js";
import { describe, getRange } from "./connector.js";

/** @type {Record<string, object>} */
const PAGES = {
  "http://api/tags": { items: ["flow"], next: "https://inner.example/v1/tags?page=2" },
  "http://api/tags?page=2": { items: ["level"], next: null },
  "http://api/tags/flow/samples": { items: [{ time: "2026-03-01T07:55:00Z", value: 1.5 }], next: null },
};

/** @param {URL} url */
function source(url) {
  const page = PAGES[url.href.split("?from=")[0]];
  return new Response(url, 200, JSON.stringify(page), new Map([["bulkhead-base-path", "/v1"]]));
}

test("lists the tags of every page", ({ mock }) => {
  mock.method(transport, "send", source);
  assert.deepEqual([...new Map(describe().paths).keys()], ["flow", "level"]);
});

test("keeps the leading row", ({ mock }) => {
  mock.method(transport, "send", source);
  const [start, end] = [new Date("2026-03-01T08:00Z"), new Date("2026-03-01T09:00Z")];
  const { rows } = getRange({ path: "flow", parameters: {}, start, end });
  assert.deepEqual([...rows], [[new Date("2026-03-01T07:55Z"), 1.5, GOOD]]);
});

test("a web page is not an empty catalog", ({ mock }) => {
  mock.method(transport, "send", (/** @type {URL} */ url) => new Response(url, 200, "<html>Sign in</html>"));
  assert.throws(describe, SourceError);
});
