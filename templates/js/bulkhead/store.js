// The index: private key-value data on disk, so that a connector can parse once in `describe` and answer each range
// with a seek. `describe` starts from what the last one left, and alone may write.

import { host } from "./host.js";

/** @param {string} key */
export function get(key) {
  return host.indexGet(key);
}

/** @param {string} key */
export function getText(key) {
  const bytes = get(key);
  return bytes && new TextDecoder().decode(bytes);
}

/**
 * Stores a value of up to 16 MiB under a key of up to 1 KiB.
 * @param {string} key
 * @param {Uint8Array | string} value
 */
export function put(key, value) {
  host.indexPut(key, typeof value === "string" ? new TextEncoder().encode(value) : value);
}

/** @param {string} prefix */
export function removePrefix(prefix) {
  host.indexRemovePrefix(prefix);
}
