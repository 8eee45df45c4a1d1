// Requests to `http://NEED/...`, where NEED is named in manifest.toml. The host supplies the address, TLS and
// credentials, follows redirects, and waits out a 429. `fetch` would lose the host's account of why a request failed.

import { host } from "./host.js";
import { SourceError } from "./index.js";

/**
 * @typedef {object} Options
 * @property {"GET" | "HEAD" | "POST"} [method]
 * @property {Record<string, string>} [headers] The host denies those that carry credentials.
 * @property {string | Uint8Array} [body]
 */

export const transport = {
  /**
   * Sends a request just as it is given.
   * @type {(url: URL, options?: Options) => Response}
   */
  send: (url, options = {}) => host.send(url, options),
};

/**
 * Sends a GET, and waits for the reply. A status such as 404 is a reply, not an error.
 * @param {string | URL} url
 * @param {Record<string, string>} [query]
 * @param {Record<string, string>} [headers]
 */
export function get(url, query = {}, headers = {}) {
  return transport.send(withQuery(url, query), { headers });
}

/**
 * Sends a POST that only reads. Both the manifest and the grant must list its path under `post_reads`.
 * @param {string | URL} url
 * @param {{ query?: Record<string, string>, json?: unknown } & Omit<Options, "method">} options
 */
export function post(url, { query = {}, headers = {}, json, body }) {
  const named = Object.fromEntries(Object.entries(headers).map(([name, value]) => [name.toLowerCase(), value]));
  if (json !== undefined) named["content-type"] ??= "application/json";
  return transport.send(withQuery(url, query), { method: "POST", headers: named, body: JSON.stringify(json) ?? body });
}

/**
 * @param {string | URL} url
 * @param {Record<string, string>} query
 */
function withQuery(url, query) {
  const target = new URL(url);
  for (const [name, value] of Object.entries(query)) target.searchParams.append(name, value);
  return target;
}

/** A whole reply. */
export class Response {
  /**
   * @param {URL} url
   * @param {number} status
   * @param {string} text
   * @param {Map<string, string>} [headers] With names in lower case.
   */
  constructor(url, status, text, headers = new Map()) {
    this.url = url;
    this.status = status;
    this.text = text;
    this.headers = headers;
    this.method = "GET";
  }

  /** The body of a successful reply. Anything else is the source's fault, and never an empty result. */
  json() {
    const { status, url } = this;
    const answered = `http.${url.host}: ${this.method} ${url.pathname} answered`;
    if (status === 401 || status === 403) {
      throw new SourceError(`${answered} ${status}; check the credentials in grants.http.${url.host}`);
    }
    if (status < 200 || status >= 300) throw new SourceError(`${answered} ${status}`);
    try {
      return JSON.parse(this.text);
    } catch (error) {
      throw new SourceError(`${answered} without JSON (${error}); check grants.http.${url.host}.url`);
    }
  }

  /**
   * Gets a link in this reply, such as that to its next page, from the same need whatever host it names.
   * @param {string} link
   * @param {Record<string, string>} [headers]
   */
  follow(link, headers) {
    const base = this.headers.get("bulkhead-base-path") ?? "";
    const { origin, pathname, search } = this.url;
    const there = new URL(link, origin + base + pathname + search);
    const path = there.pathname.startsWith(`${base}/`) ? there.pathname.slice(base.length) : there.pathname;
    return get(origin + path + there.search, {}, headers);
  }
}
