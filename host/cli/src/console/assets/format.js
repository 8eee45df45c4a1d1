// Numbers and times as text. Times are in the browser's zone.

const whole = new Intl.NumberFormat("en");
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });

export const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;

export const count = (number) => whole.format(number);

export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

export const rate = (perSecond) => (perSecond === undefined ? "–" : compact.format(perSecond));

/** A measured value, without the digits that are only rounding. */
export const reading = (value) =>
  typeof value === "number" && !Number.isInteger(value) ? String(Number(value.toPrecision(7))) : String(value);

const pad = (number, digits = 2) => String(number).padStart(digits, "0");

/** `2026-03-01 14:05:09`, from milliseconds or RFC 3339. */
export function time(instant) {
  const at = new Date(instant);
  const day = [pad(at.getFullYear(), 4), pad(at.getMonth() + 1), pad(at.getDate())].join("-");
  return `${day} ${[at.getHours(), at.getMinutes(), at.getSeconds()].map((part) => pad(part)).join(":")}`;
}

/** The same, with milliseconds if there are any. */
export function exactTime(instant) {
  const milliseconds = new Date(instant).getMilliseconds();
  return time(instant) + (milliseconds ? `.${pad(milliseconds, 3)}` : "");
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
