import * as files from "./bulkhead/files.js";
import * as http from "./bulkhead/http.js";
import { GOOD, series } from "./bulkhead/index.js";
import * as live from "./bulkhead/live.js";
import { REACH_SECONDS, lookBack } from "./bulkhead/look-back.js";
import * as sql from "./bulkhead/sql.js";
import * as store from "./bulkhead/store.js";

const TEXT = series("text");
const STORED = new Date("2026-03-01T03:00Z");
let beats = 0;

export function describe() {
  const logs = files.list("logs");
  store.put("log", `${logs[0].path}: ${files.readText("logs", logs[0].path)}`);
  const notes = [{ severity: "warning", text: `${logs.length} log`, path: "beats" }];
  return { paths: [["beats", TEXT]], templates: [["case/[Case]", TEXT]], notes, pushed: ["beats"], reachSeconds: REACH_SECONDS };
}

const CASES = {
  index: ({ start }) => [start, store.getText("log")],
  post: ({ start }) => [start, http.post("http://api/echo", { headers: { "X-Plant": "Graz" }, json: "x".repeat(10_000) }).json().join(" ")],
  sql({ end }) {
    const statement = "SELECT $1::timestamptz AS t, $2::text AS s, $3::int8 AS n, $4::bool AS b, $5::float8 AS x";
    const [[time, ...cells]] = sql.query("db", statement, end, "it's", 7, true, null).rows;
    return [time, cells.map(String).join(" ")];
  },
  "look-back": ({ start }) => lookBack(start, (from, to) => (from <= STORED && STORED <= to ? [STORED, "found"] : undefined)),
  "no-file": () => files.read("logs", "gone.log"),
  "no-table": () => sql.query("db", "SELECT * FROM nowhere"),
  "write-index": () => store.put("log", ""),
};

export function getRange(request) {
  const row = CASES[request.parameters.Case]?.(request);
  return { layout: TEXT, rows: row ? [[...row, GOOD]] : [] };
}

export function start() {
  live.timer(0.05);
}

export function onEvent() {
  for (const subscription of live.subscriptions()) subscription.emit(TEXT, [[new Date(), `beat ${++beats}`, GOOD]]);
}
