import assert from "node:assert/strict";
import { test } from "node:test";

import { Harness } from "./bulkhead/testing.js";
import * as connector from "./connector.js";

const NOON = new Date("2026-03-01T12:00Z");

test("the harness stands in for every capability", () => {
  const harness = new Harness(connector, {
    files: { logs: "logs" },
    http: { api: ({ headers, method }) => [headers["x-plant"], method] },
    sql: { db: (statement, parameters) => ({ columns: [], rows: [parameters] }) },
  });
  harness.describe();
  const values = ["index", "post", "sql"].map((name) => harness.getRange(`case/${name}`, NOON, NOON)[0][1]);
  assert.deepEqual(values, ["site/kiln.log: Öl 61.5", "Graz POST", "it's 7 true null"]);
  assert.throws(() => harness.getRange("case/write-index", NOON, NOON), /only the describe/);

  const subscription = harness.subscribe("beats");
  harness.deliver();
  harness.unsubscribe(subscription);
  harness.deliver();
  assert.deepEqual(harness.emitted.map(([path, row]) => [path, row[1]]), [["beats", "beat 1"]]);
});
