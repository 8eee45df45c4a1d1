/** @import { Sent } from "./bulkhead/testing.js" */

import assert from "node:assert/strict";
import { test } from "node:test";

import { Response } from "./bulkhead/http.js";
import { GOOD, SourceError } from "./bulkhead/index.js";
import { Harness } from "./bulkhead/testing.js";
import * as connector from "./connector.js";

/** @param {Sent} request */
function api({ url }) {
  if (url.pathname !== "/tags") return { items: [{ time: "2026-03-01T07:55:00Z", value: 1.5 }], next: null };
  if (url.searchParams.has("page")) return { items: ["level"], next: null };
  return { items: ["flow"], next: "https://inner.example/tags?page=2" };
}

test("lists the tags of every page", () => {
  assert.deepEqual([...new Harness(connector, { http: { api } }).describe().paths.keys()], ["flow", "level"]);
});

test("keeps the leading row", () => {
  const harness = new Harness(connector, { http: { api } });
  harness.describe();
  const rows = harness.getRange("flow", new Date("2026-03-01T08:00Z"), new Date("2026-03-01T09:00Z"));
  assert.deepEqual(rows, [[new Date("2026-03-01T07:55Z"), 1.5, GOOD]]);
});

test("a web page is not an empty catalog", () => {
  const harness = new Harness(connector, { http: { api: ({ url }) => new Response(url, 200, "<html>Sign in</html>") } });
  assert.throws(() => harness.describe(), SourceError);
});
