// Requests over `wasi:http`.

import { handle } from "wasi:http/outgoing-handler@0.2.10";
import { Fields, OutgoingRequest } from "wasi:http/types@0.2.10";

import { Response } from "./http.js";
import { ConfigurationError, SourceError } from "./index.js";

const READ_BYTES = 64n << 10n;
const BLAMES = new Map([["source", SourceError], ["configuration", ConfigurationError]]);

/** @param {URL} url */
export function send(url) {
  const request = new OutgoingRequest(new Fields());
  request.setScheme({ tag: "HTTP" });
  request.setAuthority(url.host);
  request.setPathWithQuery(url.pathname + url.search);
  const pending = handle(request, undefined);
  const answered = pending.subscribe();
  answered.block();
  const answer = pending.get()?.val;
  release(answered, pending);
  if (answer?.tag === "ok") return read(url, answer.val);

  // The host's errors read `BLAME: MESSAGE`.
  const text = (answer?.val.tag === "internal-error" && answer.val.val) || `plugin: the request for ${url} failed`;
  const [blame, ...message] = text.split(": ");
  throw new (BLAMES.get(blame) ?? Error)(message.join(": "));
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

/**
 * The host caps an instance's handles, so they cannot wait for the garbage collector. Children go before parents.
 * @param {...any} resources
 */
function release(...resources) {
  for (const resource of resources) resource[Symbol.dispose ?? Symbol.for("dispose")]();
}
