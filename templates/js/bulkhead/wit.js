// Between the helper's exceptions and the host's errors.

import { ConfigurationError, NotServed, SourceError } from "./index.js";

export const BLAMES = new Map([["source", SourceError], ["configuration", ConfigurationError], ["not-served", NotServed]]);

/**
 * Turns exceptions into errors that say who can mend them. One that escaped would be a bare trap.
 * @template T
 * @param {() => T} call
 */
export function blaming(call) {
  try {
    return call();
  } catch (error) {
    if (error instanceof NotServed) throw { tag: "not-served" };
    if (error instanceof ConfigurationError) throw { tag: "configuration", val: error.message };
    if (error instanceof SourceError) throw { tag: "source", val: error.message };
    const frames = error instanceof Error ? (error.stack?.match(/^[^@\n]+(?=@)/gm) ?? []) : [];
    throw { tag: "plugin", val: [error, ...frames].map(String).join(", in ") };
  }
}

/**
 * The other way: turns the host's errors into exceptions.
 * @template {unknown[]} A
 * @template T
 * @param {(...args: A) => T} call
 * @returns {(...args: A) => T}
 */
export function throwing(call) {
  return (...args) => {
    try {
      return call(...args);
    } catch (error) {
      const { payload } = /** @type {{ payload?: { tag: string, val?: string } }} */ (error);
      throw payload ? new (BLAMES.get(payload.tag) ?? Error)(payload.val) : error;
    }
  };
}

/**
 * The host caps an instance's handles, so they cannot wait for the garbage collector. Children go before parents.
 * @param {...any} resources
 */
export function release(...resources) {
  for (const resource of resources) resource[Symbol.dispose ?? Symbol.for("dispose")]();
}
