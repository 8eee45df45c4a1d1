// A series over a window of time. Every change of the window is a new read, so zooming in brings out the detail.

import { everySecond, get, superseding } from "./api.js";
import { chart } from "./chart.js";
import { address, card, fill, h } from "./dom.js";
import { refusal } from "./events.js";
import { counted, time, zone } from "./format.js";
import { isNumeric, rowTable } from "./rows.js";

const [MINUTE, HOUR, DAY] = [60_000, 3_600_000, 86_400_000];
const SPANS = {
  "15 min": 15 * MINUTE,
  "1 h": HOUR,
  "6 h": 6 * HOUR,
  "1 d": DAY,
  "7 d": 7 * DAY,
  "30 d": 30 * DAY,
  "1 y": 365 * DAY,
};
/** A chart opens on the first of these that holds enough rows to have a shape. */
const OPENING_SPANS = [HOUR, DAY, 7 * DAY, 30 * DAY, 365 * DAY];
const ENOUGH_ROWS = 50;
const SHORTEST_SPAN = 10;
const [EARLIEST, LATEST] = ["0001-01-02T00:00:00Z", "9999-12-30T00:00:00Z"].map(Date.parse);

const rfc3339 = (milliseconds) => new Date(milliseconds).toISOString();

/** `place` is the view's address, which holds `from` and `to` once the chart has been zoomed. */
export function trend({ from, to, ...place }, binding, lifetime) {
  // The host's clock counts, since the browser's may be off.
  const skew = Date.parse(binding.now) - Date.now();
  const now = () => Date.now() + skew;
  // Parsing drops what is finer than a millisecond, which would leave the newest row just outside.
  const newest = binding.newest ? Date.parse(binding.newest) + 1 : now();
  const home = Math.abs(now() - newest) > 15 * MINUTE ? newest : undefined;
  const drawable = binding.columns.filter((column) => isNumeric(column) || column.kind === "bool");
  const values = drawable.filter(({ name }) => name !== "Quality");
  let column = values.find(({ name }) => name === "Value") ?? values[0];

  /** A window with no `end` ends now, and moves along. */
  let view = { span: HOUR, end: home };
  let nextRefresh = Infinity;
  const nextRequest = superseding(lifetime);

  const [buttons, problem, canvas, summary, rows] = [
    h("div.buttons"),
    h("div"),
    h("div.chart"),
    h("span"),
    h("div.scroll"),
  ];
  const plot = column && chart(canvas, { zoom, reset: open }, lifetime);
  const hint = plot && "Drag to zoom, double-click to reset";
  const panel = h(
    "section.card",
    h("div.row", buttons, controls()),
    problem,
    plot && canvas,
    h("div.pager", summary, hint),
  );

  function controls() {
    const onchange = ({ target }) => {
      column = drawable[target.selectedIndex];
      read();
    };
    const options = drawable.map((one) => h("option", { selected: one === column }, one.name));
    const step = (label, symbol, before, after) => {
      const onclick = () => {
        const end = view.end ?? now();
        zoom(end - view.span + before * view.span, end + after * view.span);
      };
      return h("button", { title: label, "aria-label": label, onclick }, symbol);
    };
    const steps = [
      step("Earlier", "‹", -0.5, -0.5),
      step("Zoom out", "−", -0.5, 0.5),
      step("Zoom in", "+", 0.25, -0.25),
      step("Later", "›", 0.5, 0.5),
    ];
    const chooser = column && drawable.length > 1 && h("select", { "aria-label": "Column", onchange }, options);
    return h("div.buttons.last", chooser, steps);
  }

  function showSpans() {
    const button = ([label, span]) =>
      h("button", { "aria-pressed": view.span === span && view.end === home, onclick: () => show(span) }, label);
    fill(buttons, Object.entries(SPANS).map(button));
  }

  /** Reads the window and draws it. Gives the number of rows, unless the read failed or another took its place. */
  async function read({ quietly } = {}) {
    const [signal, began, end] = [nextRequest(), Date.now(), view.end ?? now()];
    const range = [end - view.span, end].map((edge) => Math.min(Math.max(edge, EARLIEST), LATEST));
    const width = Math.min(Math.max(canvas.clientWidth, 600), 4096);
    const query = {
      path: place.path,
      from: rfc3339(range[0]),
      to: rfc3339(range[1]),
      width,
      ...(column && { column: column.name }),
    };
    const described = `from ${time(range[0])} to ${time(range[1])} (${zone})`;
    nextRefresh = Infinity;
    if (!quietly) showSpans();
    panel.ariaBusy = !quietly;
    try {
      const reply = await get("trend", query, signal);
      plot?.draw(column, range, reply);
      fill(problem);
      fill(summary, `${counted(reply.rows, "row")} ${described}`);
      fill(rows, rowTable({ ...reply.newest, rows: reply.newest.rows.toReversed() }));
      // Not before the chart has moved by a pixel, and never so often that a slow source is kept busy.
      nextRefresh = Date.now() + Math.max(1000, view.span / width, 10 * (Date.now() - began));
      return reply.rows;
    } catch (error) {
      if (signal.aborted) return;
      plot?.draw(column, range, { times: [], values: [] });
      fill(problem, refusal(error));
      fill(summary, `No answer ${described}`);
      fill(rows);
    } finally {
      if (!signal.aborted) panel.ariaBusy = false;
    }
  }

  function show(span) {
    view = { span, end: home };
    history.replaceState(null, "", address(place));
    return read();
  }

  function zoom(start, end) {
    const span = Math.min(Math.max(end - start, SHORTEST_SPAN), LATEST - EARLIEST);
    view = { span, end: Math.min(Math.max(end, EARLIEST + span), LATEST) };
    history.replaceState(null, "", address({ ...place, from: rfc3339(view.end - span), to: rfc3339(view.end) }));
    read();
  }

  async function open() {
    for (const span of binding.newest ? OPENING_SPANS : [HOUR]) {
      if (!((await show(span)) < ENOUGH_ROWS)) return;
    }
  }

  everySecond(() => view.end === undefined && Date.now() >= nextRefresh && read({ quietly: true }), lifetime);
  // The chart's width is known once the caller has put it on the page.
  queueMicrotask(() => (Date.parse(from) < Date.parse(to) ? zoom(Date.parse(from), Date.parse(to)) : open()));
  return {
    element: [panel, card("Newest rows in this window", rows)],
    now,
    /** The name of the column that stands for the series. */
    column: () => (column ?? binding.columns.find(({ name }) => name !== binding.time_axis))?.name,
  };
}
