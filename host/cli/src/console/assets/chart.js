// A line over time, drawn by uPlot. It shows what it is given, and leaves zooming to its owner.

/* global uPlot */

import { exactTime, reading } from "./format.js";

const HEIGHT = 336;
const SECOND = 1000;
const DAY = 86_400 * SECOND;
const ON_NEW_DAY = ["\n{YYYY}-{MM}-{DD}", null, "\n{YYYY}-{MM}-{DD}", null, null, null, null, 1];
/** For each distance between ticks: the label, and what to add when the year, month, day and so on turn over. */
const TIME_LABELS = [
  [365 * DAY, "{YYYY}", null, null, null, null, null, null, 1],
  [28 * DAY, "{MMM}", "\n{YYYY}", null, null, null, null, null, 1],
  [DAY, "{D} {MMM}", "\n{YYYY}", null, null, null, null, null, 1],
  [60 * SECOND, "{HH}:{mm}", ...ON_NEW_DAY],
  [SECOND, "{HH}:{mm}:{ss}", ...ON_NEW_DAY],
  [1, "{mm}:{ss}.{fff}", ...ON_NEW_DAY],
];

const colour = (name) => () => getComputedStyle(document.documentElement).getPropertyValue(name);

/** `zoom` hears the start and end of a dragged span, and `reset` a double click. */
export function chart(element, { zoom, reset }, lifetime) {
  let plot, drawn, range;
  const size = () => ({ width: element.clientWidth, height: HEIGHT });

  function selected({ select: { left, width } }) {
    if (width < 4) return;
    const [start, end] = [left, left + width].map((x) => Math.round(plot.posToVal(x, "x")));
    plot.setSelect({ left: 0, top: 0, width: 0, height: 0 }, false);
    zoom(start, end);
  }

  function options({ name, kind }) {
    const rule = { stroke: colour("--line"), width: 1 };
    const axis = { stroke: colour("--muted"), font: "11px system-ui, sans-serif", grid: rule, ticks: rule };
    const widest = (_, labels) => 22 + 7 * Math.max(3, ...(labels ?? []).map((label) => label.length));
    const legend = (format) => (_, value) => (value == null ? "–" : format(value));
    // A flag or a count holds its value until the next row.
    const paths = kind === "double" ? uPlot.paths.linear() : uPlot.paths.stepped({ align: 1 });
    return {
      ...size(),
      ms: 1,
      padding: [10, 28, 0, 0],
      scales: { x: { range: () => range } },
      axes: [
        { ...axis, values: TIME_LABELS, space: 90, size: 44 },
        { ...axis, values: (_, ticks) => ticks.map(reading), size: widest },
      ],
      series: [
        { label: "Time", value: legend(exactTime) },
        {
          label: name,
          value: legend(reading),
          stroke: colour("--accent"),
          width: 1.5,
          pxAlign: 0,
          paths,
          points: { fill: colour("--accent") },
        },
      ],
      cursor: { y: false, drag: { setScale: false }, bind: { dblclick: () => reset } },
      hooks: { setSelect: [selected] },
    };
  }

  const resizes = new ResizeObserver(() => plot?.setSize(size()));
  resizes.observe(element);
  const repaint = () => plot?.redraw(false);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", repaint, { signal: lifetime });
  lifetime.addEventListener("abort", () => {
    resizes.disconnect();
    plot?.destroy();
  });

  return {
    draw(column, window, { times, values }) {
      range = window;
      if (column === drawn) return plot.setData([times, values]);
      plot?.destroy();
      [plot, drawn] = [new uPlot(options(column), [times, values], element), column];
    },
  };
}
