// GET requests to `http://NEED/...`, where NEED is named in manifest.toml. The host supplies the address, TLS and
// credentials, follows redirects, and waits out a 429. `fetch` would lose the host's account of why a request failed.

import { SourceError } from "./index.js";

/** What answers requests: the host in a component, and a stand-in in a test. */
export const transport = {
  /** @type {(url: URL) => Response} */
  send(url) {
    throw new Error(`there is no host to send ${url} to; in a test, mock transport.send`);
  },
};

/**
 * Sends a GET, and waits for the reply. A status such as 404 is a reply, not an error.
 * @param {string | URL} url
 * @param {Record<string, string>} [query]
 */
export function get(url, query = {}) {
  const target = new URL(url);
  for (const [name, value] of Object.entries(query)) target.searchParams.append(name, value);
  return transport.send(target);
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
  }

  /** The body of a successful reply. Anything else is the source's fault, and never an empty result. */
  json() {
    const { status, url } = this;
    const answered = `http.${url.host}: GET ${url.pathname} answered`;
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
   */
  follow(link) {
    const base = this.headers.get("bulkhead-base-path") ?? "";
    const { origin, pathname, search } = this.url;
    const there = new URL(link, origin + base + pathname + search);
    const path = there.pathname.startsWith(`${base}/`) ? there.pathname.slice(base.length) : there.pathname;
    return get(origin + path + there.search);
  }
}
