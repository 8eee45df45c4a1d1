// Requests over `wasi:http`.

/** @import { Options } from "./http.js" */

import { open } from "bulkhead:connector/event-source@0.1.0";
import { handle } from "wasi:http/outgoing-handler@0.2.10";
import { Fields, OutgoingBody, OutgoingRequest } from "wasi:http/types@0.2.10";

import { host } from "./host.js";
import { Response } from "./http.js";
import { SourceError } from "./index.js";
import { BLAMES, release, throwing } from "./wit.js";

const READ_BYTES = 64n << 10n;
/** The most that WASI takes at once. */
const WRITE_BYTES = 4096;
const METHODS = /** @type {const} */ ({ GET: "get", HEAD: "head", POST: "post" });

host.send = send;
host.eventSource = throwing(open);

/**
 * @param {URL} url
 * @param {Options} options
 */
function send(url, { method = "GET", headers = {}, body = "" }) {
  const [encoder, fields] = [new TextEncoder(), new Fields()];
  for (const [name, value] of Object.entries(headers)) {
    try {
      fields.append(name, encoder.encode(value));
    } catch {
      throw new TypeError(`the header ${JSON.stringify(name)} is malformed`);
    }
  }
  const request = new OutgoingRequest(fields);
  request.setMethod({ tag: METHODS[method] });
  request.setScheme({ tag: "HTTP" });
  request.setAuthority(url.host);
  request.setPathWithQuery(url.pathname + url.search);
  const outgoing = request.body();
  const pending = handle(request, undefined);
  write(outgoing, typeof body === "string" ? encoder.encode(body) : body);
  const answered = pending.subscribe();
  answered.block();
  const answer = pending.get()?.val;
  release(answered, pending);
  if (answer?.tag === "ok") return Object.assign(read(url, answer.val), { method });

  // The host's errors read `BLAME: MESSAGE`.
  const text = (answer?.val.tag === "internal-error" && answer.val.val) || `plugin: the request for ${url} failed`;
  const [blame, ...message] = text.split(": ");
  throw new (BLAMES.get(blame) ?? Error)(message.join(": "));
}

/**
 * @param {OutgoingBody} outgoing
 * @param {Uint8Array} bytes
 */
function write(outgoing, bytes) {
  const stream = outgoing.write();
  try {
    for (let at = 0; at < bytes.length; at += WRITE_BYTES) stream.blockingWriteAndFlush(bytes.slice(at, at + WRITE_BYTES));
  } catch {
    // The host has refused the request already, and its answer says why.
    return release(stream, outgoing);
  }
  release(stream);
  OutgoingBody.finish(outgoing, undefined);
}

/**
 * @param {URL} url
 * @param {import("wasi:http/types@0.2.10").IncomingResponse} response
 */
function read(url, response) {
  const decoder = new TextDecoder();
  const [status, fields, body] = [response.status(), response.headers(), response.consume()];
  const headers = new Map(fields.entries().map(([name, value]) => [name, decoder.decode(value)]));
  const stream = body.stream();
  let text = "";
  try {
    for (;;) text += decoder.decode(stream.blockingRead(READ_BYTES), { stream: true });
  } catch (error) {
    const { payload } = /** @type {{ payload?: { tag: string } }} */ (error);
    if (payload?.tag !== "closed") throw payload ? new SourceError(`the reply from ${url} broke off`) : error;
  } finally {
    release(stream, body, fields, response);
  }
  return new Response(url, status, text + decoder.decode(), headers);
}
