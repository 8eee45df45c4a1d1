// Read-only access to the folder granted for the need `files.NAME`. `describe` runs again whenever it changes.

import { host } from "./host.js";

/** @typedef {{ path: string, size: number, modified: Date | undefined }} FileInfo */

/**
 * Every file in the folder and its subfolders, in the order of their paths. Names that start with a dot are left out.
 * @param {string} name
 */
export function list(name) {
  return host.listFiles(name).sort((a, b) => (a.path < b.path ? -1 : 1));
}

/**
 * A file's bytes, or at most `length` of them from `offset` on.
 * @param {string} name
 * @param {string} path
 */
export function read(name, path, { offset = 0, length = Infinity } = {}) {
  return host.readFile(name, path, offset, length);
}

/**
 * A file's text, without a byte-order mark.
 * @param {string} name
 * @param {string} path
 */
export function readText(name, path, encoding = "utf-8") {
  return new TextDecoder(encoding).decode(read(name, path));
}
