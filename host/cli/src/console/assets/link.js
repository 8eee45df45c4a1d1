// The connection to Atlas, and the problems that concern the whole host.

import { badge, callout, h } from "./dom.js";
import { time } from "./format.js";

/** A tone and a word for how the connection is doing. */
export function linkState({ link, simulated, standby }) {
  if (standby) return ["neutral", "Standing by"];
  if (!link.connected) return ["bad", "Not connected"];
  if (link.degraded.length) return ["warn", "Degraded"];
  if (!link.ready) return ["neutral", "Connecting"];
  return simulated ? ["warn", "Simulator"] : ["good", "Connected"];
}

export function linkBadge(status) {
  if (!status) return badge("bad", "No answer from the host");
  const [tone, word] = linkState(status);
  return badge(tone, `Atlas: ${word.toLowerCase()}`);
}

export function banners({ link, simulated, standby, config_file, config_error, awaiting_restart, has_token }) {
  const isOpen = awaiting_restart.includes("[console]") && !has_token;
  const simulator = [
    h("strong", "SIMULATOR. "),
    awaiting_restart.includes("[atlas]")
      ? "This host is not connected to Atlas until it is restarted with its new [atlas] table."
      : "This host is not connected to Atlas: its configuration has no [atlas] table.",
  ];
  const reasons = link.degraded.map((reason) => h("p", reason));
  return [
    simulated && h("div.simulated", simulator),
    standby &&
      callout("neutral", "This host stands by: it serves no Atlas and stores nothing.", h("p", `Reason: ${standby}.`)),
    !link.connected &&
      !standby &&
      link.last_error &&
      callout("bad", `No connection to ${link.url}. Trying again.`, h("p", link.last_error)),
    reasons.length > 0 && callout("warn", "The connection is degraded.", reasons),
    config_error &&
      callout(
        "bad",
        `${config_file} is not in force as it is written.`,
        h("pre", config_error),
        isOpen && h("p", "Until then, this console asks for no token."),
      ),
  ];
}

export const unreachable = (since) =>
  callout("bad", `The host has not answered since ${time(since)}.`, h("p", "What this page shows is out of date."));
