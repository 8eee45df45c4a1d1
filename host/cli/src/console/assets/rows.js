// Rows in a table.

import { get, keepFresh } from "./api.js";
import { empty, h, pager, region } from "./dom.js";
import { refusal } from "./events.js";
import { count, counted, exactTime } from "./format.js";
import { go, place } from "./place.js";

const REFRESH_INTERVAL = 10_000;

const isNumeric = ({ kind }) => ["double", "int", "long"].includes(kind);

export function rowTable({ columns, more_columns, rows }) {
  const align = (tag, column) => (isNumeric(column) ? `${tag}.number` : tag);
  const title = (column) => h(align("th", column), column.name, h("small", column.kind));
  const cell = (value, index) => {
    const column = columns[index];
    if (value === null) return h(`${align("td", column)}.null`, "null");
    return column.kind === "datetime"
      ? h("td", { title: value }, exactTime(value))
      : h(align("td", column), String(value));
  };
  const rest = more_columns > 0 && h("th", `${counted(more_columns, "column")} not shown`);
  const body = h(
    "tbody",
    rows.map((row) => h("tr", row.map(cell))),
  );
  return [
    h("table.grid.tight", h("thead", h("tr", columns.map(title), rest)), body),
    !rows.length && empty("No rows."),
  ];
}

export const rowNumbers = (offset, { rows }) =>
  rows.length ? `Rows ${count(offset + 1)}–${count(offset + rows.length)}` : "Past the last row";

/** A rowset, a page at a time. */
export function rowset(path, lifetime) {
  const element = h("section.card", empty("Reading…"));
  const show = region(element, (page, offset, error) => {
    if (error) return refusal(error);
    const text = rowNumbers(offset, page);
    const turnTo = (offset) => go({ offset });
    const footer =
      page.rows.length + offset > 0 && pager(text, { offset, size: page.page_size, more: page.more }, turnTo);
    return [h("div.scroll.tall", rowTable(page)), footer];
  });

  async function read(signal) {
    const offset = Number(place().offset) || 0;
    show(await get("rows", { path, offset }, signal), offset);
    return REFRESH_INTERVAL;
  }

  const reading = keepFresh(read, ({ message, status, fault }) => show(null, 0, { message, status, fault }), lifetime);
  return { element, move: reading.now };
}
