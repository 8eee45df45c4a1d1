// Files over `wasi:filesystem`.

/** @import { Descriptor } from "wasi:filesystem/types@0.2.10" */
/** @import { FileInfo } from "./files.js" */

import { getDirectories } from "wasi:filesystem/preopens@0.2.10";

import { host } from "./host.js";
import { ConfigurationError, SourceError } from "./index.js";
import { release } from "./wit.js";

const READ_BYTES = 1 << 20;
/** Deep enough for `site/line/year/month/day`, and it ends a loop of symbolic links. */
const MAX_DEPTH = 8;
const FOLLOW = { symlinkFollow: true };

host.listFiles = (name) => inFolder(name, ".", (folder) => Array.from(walk(folder, "", 0)));

host.readFile = (name, path, offset, length) => inFolder(name, path, (folder) => {
  const bytes = new Uint8Array(Math.max(0, Math.min(length, Number(folder.statAt(FOLLOW, path).size) - offset)));
  const file = folder.openAt(FOLLOW, path, {}, { read: true });
  try {
    for (let filled = 0; filled < bytes.length; ) {
      const [chunk] = file.read(BigInt(Math.min(READ_BYTES, bytes.length - filled)), BigInt(offset + filled));
      if (chunk.length === 0) return bytes.subarray(0, filled);
      bytes.set(chunk, filled);
      filled += chunk.length;
    }
    return bytes;
  } finally {
    release(file);
  }
});

/**
 * @template T
 * @param {string} name
 * @param {string} path What a failure is about.
 * @param {(folder: Descriptor) => T} use
 */
function inFolder(name, path, use) {
  const folders = getDirectories();
  try {
    const found = folders.find(([, place]) => place === `/${name}`);
    if (!found) throw new ConfigurationError(`files.${name} is not granted; name it in the manifest and grant it`);
    return use(found[0]);
  } catch (error) {
    const { payload } = /** @type {{ payload?: string }} */ (error);
    throw payload ? new SourceError(`files.${name}: cannot read ${JSON.stringify(path)}: ${payload}`) : error;
  } finally {
    release(...folders.map(([folder]) => folder));
  }
}

/**
 * @param {Descriptor} folder
 * @param {string} prefix
 * @param {number} depth
 * @returns {Generator<FileInfo>}
 */
function* walk(folder, prefix, depth) {
  for (const path of names(folder, `${prefix}.`).filter((name) => !name.startsWith(".")).map((name) => prefix + name)) {
    const stat = statOrNothing(folder, path);
    if (stat?.type === "directory" && depth < MAX_DEPTH) yield* walk(folder, `${path}/`, depth + 1);
    if (stat?.type !== "regular-file") continue;
    const time = stat.dataModificationTimestamp;
    yield { path, size: Number(stat.size), modified: time && new Date(Number(time.seconds) * 1000 + time.nanoseconds / 1e6) };
  }
}

/**
 * A link may lead nowhere, or out of the folder.
 * @param {Descriptor} folder
 * @param {string} path
 */
function statOrNothing(folder, path) {
  try {
    return folder.statAt(FOLLOW, path);
  } catch {
    return undefined;
  }
}

/**
 * @param {Descriptor} folder
 * @param {string} path
 */
function names(folder, path) {
  const directory = folder.openAt(FOLLOW, path, { directory: true }, { read: true });
  const [entries, found] = [directory.readDirectory(), /** @type {string[]} */ ([])];
  try {
    for (let entry = entries.readDirectoryEntry(); entry; entry = entries.readDirectoryEntry()) found.push(entry.name);
    return found;
  } finally {
    release(entries, directory);
  }
}
