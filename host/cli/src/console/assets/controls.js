// The buttons and boxes above a trend. Each only changes the address, which the trend then follows.

import { h, region } from "./dom.js";
import { exactTime, parseTime, time } from "./format.js";
import { go, place } from "./place.js";

export const [MINUTE, HOUR, DAY] = [60_000, 3_600_000, 86_400_000];
/** By their names in the address. */
export const SPANS = {
  "15min": 15 * MINUTE,
  "1h": HOUR,
  "6h": 6 * HOUR,
  "1d": DAY,
  "7d": 7 * DAY,
  "30d": 30 * DAY,
  "1y": 365 * DAY,
};
const SHORTEST_SPAN = 10;
const [EARLIEST, LATEST] = ["0001-01-02T00:00:00Z", "9999-12-30T00:00:00Z"].map(Date.parse);

export const rfc3339 = (milliseconds) => new Date(Math.min(Math.max(milliseconds, EARLIEST), LATEST)).toISOString();

export function zoom(start, end) {
  go({ from: rfc3339(Math.min(start, end - SHORTEST_SPAN)), to: rfc3339(end), span: "", offset: "" });
}

/** Has the window end with the newest data, and move along with it. Without a `span`, the data chooses one. */
export const follow = (span) => go({ span, from: "", to: "", offset: "" });

/** `home` gives the time at which the data ends. `save` downloads the window. */
export function controls(columns, { home, save }) {
  let [start, end] = [0, 0];
  const [buttons, isZoomed] = [h("div.buttons"), () => Boolean(place().from)];

  /** A zoomed chart keeps its middle, as far as there is data after that. */
  function setSpan(name) {
    if (!isZoomed()) return follow(name);
    const newEnd = Math.round(Math.min((start + end + SPANS[name]) / 2, Math.max(end, home())));
    zoom(newEnd - SPANS[name], newEnd);
  }

  const showSpans = region(buttons, (span, zoomed) => {
    const same = Object.keys(SPANS).find((name) => SPANS[name] === span);
    const button = (name) =>
      h("button", { "aria-pressed": name === same, onclick: () => setSpan(name) }, name.replace(/\d+/, "$& "));
    return [Object.keys(SPANS).map(button), h("button", { disabled: !zoomed, onclick: () => follow(same) }, "Newest")];
  });

  const step = (label, symbol, before, after) => {
    const onclick = () => zoom(start + before * (end - start), end + after * (end - start));
    return h("button", { title: label, "aria-label": label, onclick }, symbol);
  };
  const steps = [
    step("Earlier", "‹", -0.5, -0.5),
    step("Zoom out", "−", -0.5, 0.5),
    step("Zoom in", "+", 0.25, -0.25),
    step("Later", "›", 0.5, 0.5),
  ];
  const chooser = h(
    "select",
    { "aria-label": "Column", onchange: () => go({ column: chooser.value }) },
    columns.map(({ name }) => h("option", { value: name }, name)),
  );

  const oninput = () => boxes.forEach((box) => box.setCustomValidity(""));
  const boxes = ["from", "to"].map((name) => h("input.time", { name, required: true, oninput }));
  function onsubmit(event) {
    event.preventDefault();
    const times = boxes.map((box) => parseTime(box.value));
    const unread = boxes[times.findIndex(Number.isNaN)];
    if (!unread && times[0] < times[1]) return zoom(...times);
    (unread ?? boxes[1]).setCustomValidity(
      unread ? "Write it as 2026-03-01 14:05." : "The end must be after the start.",
    );
    form.reportValidity();
  }
  const form = h(
    "form.row",
    { onsubmit },
    h("label.row", "From", boxes[0]),
    h("label.row", "to", boxes[1]),
    h("button", "Show"),
    h("button.last", { type: "button", onclick: save }, "Download CSV"),
  );

  return {
    element: [h("div.row", buttons, h("div.buttons.last", columns.length > 1 && chooser, steps)), form],
    /** A window that moves by itself leaves alone what is being typed. */
    show(window, column, quietly) {
      [start, end] = window;
      showSpans(end - start, isZoomed());
      if (quietly && form.matches(":focus-within")) return;
      boxes.forEach((box, side) => (box.value = (end - start < MINUTE ? exactTime : time)(window[side])));
      if (!quietly) chooser.value = column?.name;
    },
  };
}
