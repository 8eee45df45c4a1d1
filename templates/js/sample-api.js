// A made-up source to try the connector on: `node sample-api.js [PORT]`. Delete it once you have a real one.

import { createServer } from "node:http";

const TAGS = ["flow", "level", "pressure", "speed", "water temperature"];
const STEP = 300_000;
const NEWEST = Date.now() - (Date.now() % STEP);
const COMMISSIONED = new Date("2026-01-05T08:00Z");
const TIMES = [...Array.from({ length: 20 * 288 + 1 }, (_, age) => new Date(NEWEST - age * STEP)), COMMISSIONED].reverse();
let requests = 0;

const valueAt = (/** @type {Date} */ time) => (time === COMMISSIONED ? 12.75 : time.getUTCMinutes() / 2);

/**
 * @param {URL} url
 * @returns {[status: number, body: unknown]}
 */
function answer(url) {
  if (requests++ % 25 === 1) return [429, "slow down"];
  if (url.pathname === "/v1/tags") return [200, page(url, TAGS, 2)];
  const tag = url.pathname.match(/^\/v1\/tags\/([^/]+)\/samples$/)?.[1];
  if (!TAGS.some((known) => encodeURIComponent(known) === tag)) return [404, "no such tag"];
  const [first, last] = ["from", "to"]
    .map((key) => new Date(url.searchParams.get(key) ?? ""))
    .map((bound) => TIMES.findLastIndex((time) => time <= bound));
  const samples = TIMES.slice(Math.max(first, 0), last + 1).map((time) => ({ time, value: valueAt(time) }));
  return [200, page(url, samples, 2000)];
}

/**
 * @param {URL} url
 * @param {unknown[]} all
 * @param {number} size
 */
function page(url, all, size) {
  const offset = Number(url.searchParams.get("offset"));
  const next = new URL(url);
  next.searchParams.set("offset", String(offset + size));
  return { items: all.slice(offset, offset + size), next: offset + size < all.length ? next : null };
}

const server = createServer((request, response) => {
  const [status, body] = answer(new URL(`http://${request.headers.host}${request.url}`));
  console.error(`GET ${request.url} ${status}`);
  response.writeHead(status, status === 429 ? { "Retry-After": "0" } : {}).end(JSON.stringify(body));
});
server.listen(Number(process.argv[2] ?? 8700), "127.0.0.1", () => {
  const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
  console.log(`serving http://127.0.0.1:${port}/v1`);
});
