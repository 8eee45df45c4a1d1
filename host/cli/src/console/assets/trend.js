// A series over a window of time. Every change of the window is a new read, so zooming in brings out the detail.

import { download, get, keepFresh } from "./api.js";
import { chart } from "./chart.js";
import { DAY, HOUR, MINUTE, SPANS, controls, follow, rfc3339, zoom } from "./controls.js";
import { card, h, pager, region } from "./dom.js";
import { refusal } from "./events.js";
import { count, counted, time, zone } from "./format.js";
import { go, place } from "./place.js";
import { rowNumbers, rowTable } from "./rows.js";

/** A chart opens on the first of these that holds enough rows to have a shape. */
const OPENING_SPANS = [HOUR, DAY, 7 * DAY, 30 * DAY, 365 * DAY];
const ENOUGH_ROWS = 50;
/** Late and corrected rows show after this long at the most. */
const LONGEST_REST = 30_000;
const NOTHING = { times: [], values: [], good: [], states: [], exact: {} };

/** `clock` gives the host's `now`, and the time of the `newest` row if there is one. */
export function trend(path, binding, clock, lifetime) {
  const drawable = binding.columns.filter(({ kind }) => kind !== "datetime");
  const values = drawable.filter(({ name }) => name !== "Quality");
  const usual =
    values.find(({ name }) => name === "Value") ?? values.find(({ kind }) => kind !== "string") ?? values[0];
  const column = () => drawable.find(({ name }) => name === place().column) ?? usual ?? drawable[0];
  const home = () => (Math.abs(clock.now() - clock.newest()) > 15 * MINUTE ? clock.newest() : clock.now());
  let shown, openingSpan;

  const [problem, saving, canvas, summary, rows] = [h("div"), h("div"), h("div.chart"), h("span"), h("div")];
  const [showProblem, showSaving] = [problem, saving].map((element) =>
    region(element, (error) => error && refusal(error)),
  );
  const [showSummary, showRows] = [region(summary, (text) => text), region(rows, rowPage)];
  const plot = column() && chart(canvas, { zoom, reset: () => follow() }, lifetime);
  const bar = controls(drawable, { home, save });
  const hint = plot && "Drag to zoom, double-click to reset. Dashed red: quality below 192.";
  const panel = h("section.card", bar.element, problem, saving, plot && canvas, h("div.pager", summary, hint));
  const width = () => Math.min(Math.max(canvas.clientWidth, 600), 4096);

  function ask([start, end], signal, offset = 0) {
    const query = { path, from: rfc3339(start), to: rfc3339(end), width: width(), offset };
    return get("trend", plot ? { ...query, column: column().name } : query, signal);
  }

  /** With too few rows for any span, one that just holds them. */
  async function chooseSpan(signal) {
    let reply;
    for (const span of OPENING_SPANS) {
      const end = home();
      reply = await ask([end - span, end], signal);
      if (reply.rows >= ENOUGH_ROWS) return span;
      // A row that sits on the start stands in for the leading one.
      const mayHaveOlderRows = reply.leading || reply.times[0] <= end - span;
      if (!mayHaveOlderRows) break;
    }
    const axis = reply.newest.columns.findIndex(({ name }) => name === binding.time_axis);
    const extent = home() - Date.parse(reply.newest.rows[0]?.[axis]);
    return reply.rows > 1 ? Math.max(Math.ceil((extent * 1.1) / MINUTE), 1) * MINUTE : HOUR;
  }

  async function read(signal, quietly) {
    const { from, to, span, offset } = place();
    const fixed = [from, to].map(Date.parse);
    panel.ariaBusy = !quietly;
    const ending = (length) => [home() - length, home()];
    const chosen = Object.hasOwn(SPANS, span) ? SPANS[span] : openingSpan;
    shown = fixed[0] < fixed[1] ? fixed : ending(chosen ?? HOUR);
    if (shown !== fixed && !chosen) shown = ending((openingSpan = await chooseSpan(signal)));
    bar.show(shown, column(), quietly);

    const reply = await ask(shown, signal, Number(offset) || 0);
    const held = reply.leading ? `, after one at ${time(reply.leading)}` : "";
    show(reply, `${counted(reply.rows, "row")} ${described()}${held}`);
    showRows(reply.newest, reply.rows, Number(offset) || 0, reply.page_size);
    // A window that reaches the present is read again when it has moved by a pixel.
    const moves = shown[1] >= clock.now() - MINUTE;
    return Math.min(moves ? (shown[1] - shown[0]) / width() : Infinity, LONGEST_REST);
  }

  const described = () => `from ${time(shown[0])} to ${time(shown[1])} (${zone()})`;

  function show(series, text, error) {
    plot?.draw(column(), shown, clock.now(), series);
    showSummary(text);
    showProblem(error);
    panel.ariaBusy = false;
  }

  function failed({ message, status, fault }) {
    bar.show(shown, column(), true);
    show(NOTHING, `No answer ${described()}`, { message, status, fault });
    showRows();
  }

  async function save({ target: button }) {
    const query = { path, from: rfc3339(shown[0]), to: rfc3339(shown[1]), timezone: zone(), format: "csv" };
    button.disabled = true;
    showSaving();
    await download("v1/range", query, `${path}.csv`).catch(({ message }) =>
      showSaving({ title: "The download failed, so no file was saved.", message }),
    );
    button.disabled = false;
  }

  const reading = keepFresh(read, failed, lifetime);
  return {
    element: [panel, card("Rows in this window, the newest first", rows)],
    /** Call this once the element is on the page, and whenever the address has changed. */
    move: reading.now,
    /** Hears of a row at this time. */
    notice: (at) => (!place().from || at <= shown[1]) && reading.soon(),
    /** The name of the column that stands for the series. */
    column: () => (column() ?? binding.columns.find(({ name }) => name !== binding.time_axis))?.name,
  };
}

function rowPage(page, total, offset, size) {
  if (!page) return [];
  const end = offset + page.rows.length;
  const text = `${rowNumbers(offset, page)} of ${count(total)}`;
  const footer =
    (total > size || offset > 0) && pager(text, { offset, size, more: end < total }, (offset) => go({ offset }));
  return [h("div.scroll", rowTable({ ...page, rows: page.rows.toReversed() })), footer];
}
