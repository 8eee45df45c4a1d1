// Numbers and times as text.

import { place } from "./place.js";

const whole = new Intl.NumberFormat("en");
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });

const ownZone = Intl.DateTimeFormat().resolvedOptions().timeZone;

/** The zone of every time on the page. */
export const zone = () => (place().utc ? "UTC" : ownZone);

export const count = (number) => whole.format(number);

export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

export const rate = (perSecond) => (perSecond === undefined ? "–" : compact.format(perSecond));

/** A measured value, with every digit but those that binary arithmetic adds. */
export const reading = (value) =>
  typeof value === "number" && !Number.isInteger(value) ? String(Number(value.toPrecision(15))) : String(value);

const pad = (number, digits = 2) => String(number).padStart(digits, "0");

/** `2026-03-01 14:05:09`, from milliseconds or RFC 3339. */
export const time = (instant) => wallTime(new Date(instant)) + offsetIfRepeated(new Date(instant));

function wallTime(at) {
  const get = (part) => at[`get${zone() === "UTC" ? "UTC" : ""}${part}`]();
  const day = [pad(get("FullYear"), 4), pad(get("Month") + 1), pad(get("Date"))].join("-");
  return `${day} ${["Hours", "Minutes", "Seconds"].map((part) => pad(get(part))).join(":")}`;
}

/** When the clocks go back, they show the same times twice. */
function offsetIfRepeated(at) {
  const offset = (minutesLater) => -new Date(at.getTime() + minutesLater * 60_000).getTimezoneOffset();
  const setBack = offset(-180) - offset(180);
  if (zone() === "UTC" || !(setBack > 0) || offset(-setBack) === offset(setBack)) return "";
  const size = Math.abs(offset(0));
  return ` ${offset(0) < 0 ? "-" : "+"}${pad(Math.floor(size / 60))}:${pad(size % 60)}`;
}

/** Reads what `exactTime` writes, from which the end may be left off, or RFC 3339. Anything else gives NaN. */
export function parseTime(text) {
  const [, day, clock = "00:00", offset] =
    text.trim().match(/^(\d{4}-\d\d-\d\d)(?:[ T](\d\d?:\d\d(?::[\d.]+)?))? ?(Z|[+-]\d\d:\d\d)?$/) ?? [];
  // `Date` would take the 30th of February for a day in March.
  if (!new Date(day).toJSON()?.startsWith(day)) return NaN;
  return Date.parse(`${day}T${clock.replace(/^\d:/, "0$&")}${offset ?? (zone() === "UTC" ? "Z" : "")}`);
}

/** The first millisecond that is not before a time in RFC 3339, so that a window which ends there has its row. */
export const roundedUp = (text) => Date.parse(text) + (/\.\d{4}/.test(text) ? 1 : 0);

/** As `time`, with milliseconds if there are any. */
export function exactTime(instant) {
  const at = new Date(instant);
  return wallTime(at) + (at.getMilliseconds() ? `.${pad(at.getMilliseconds(), 3)}` : "") + offsetIfRepeated(at);
}

/** How long ago something was, in the largest unit that fits. */
export function ago(milliseconds) {
  const units = [
    ["day", 86_400_000],
    ["hour", 3_600_000],
    ["minute", 60_000],
  ];
  const [unit, length] = units.find(([, length]) => milliseconds >= length) ?? [];
  return unit && `${counted(Math.floor(milliseconds / length), unit)} ago`;
}
