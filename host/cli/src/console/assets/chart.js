// A series over time, on axes that uPlot draws. It shows what it is given, and leaves zooming to its owner.

/* global uPlot */

import { exactTime, reading, zone } from "./format.js";
import { paint } from "./paint.js";

const HEIGHT = 336;
/** How far to each side the pointer looks for a row, in pixels. */
const REACH = 8;
const LONGEST_LABEL = 18;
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

const WHOLE_STEPS = Array.from({ length: 57 }, (_, step) => [1, 2, 5][step % 3] * 10 ** Math.floor(step / 3));

const colour = (name) => () => getComputedStyle(document.documentElement).getPropertyValue(name);

/** `zoom` hears the start and end of a dragged span, and `reset` a double click. */
export function chart(element, { zoom, reset }, lifetime) {
  let plot, drawn, range, series, until, labels;
  const size = () => ({ width: element.clientWidth, height: HEIGHT });

  function selected({ select: { left, width } }) {
    if (width < 4) return;
    const [start, end] = [left, left + width].map((x) => Math.round(plot.posToVal(x, "x")));
    plot.setSelect({ left: 0, top: 0, width: 0, height: 0 }, false);
    zoom(start, end);
  }

  /** The row that is nearest to the pointer among those within reach, or else the one whose value holds there. */
  function pointedAt(plot) {
    const { left, top } = plot.cursor;
    const across = (index) => plot.valToPos(plot.data[0][index], "x") - left;
    const distance = (index) => Math.hypot(across(index), plot.valToPos(series.values[index], "y") - top);
    const all = [...series.values.keys()];
    const near = all.filter((index) => series.values[index] !== null && Math.abs(across(index)) <= REACH);
    const before = all.findLast((index) => across(index) <= 0) ?? null;
    const hasEnded = before === all.length - 1 && plot.posToVal(left, "x") > until;
    return near.sort((a, b) => distance(a) - distance(b))[0] ?? (hasEnded ? null : before);
  }

  function options({ name, kind }) {
    // A flag or a text has a lane for each of its states.
    const lanes = () => (kind === "bool" ? ["false", "true"] : series.states);
    const hasLanes = !["double", "int", "long"].includes(kind);
    const inWords = (value) => (value === null ? "null" : hasLanes ? lanes()[value] : reading(value));
    const numbers = () => series.values.filter((value) => value !== null);
    const labelsOf = (ticks) =>
      hasLanes ? ticks.map((lane) => shortened(inWords(lane) ?? "")) : numbers().length ? ticks.map(reading) : [];
    const heights = () => {
      const levels = numbers();
      if (hasLanes || !levels.length) return [-0.5, Math.max(lanes().length, 1) - 0.5];
      return uPlot.rangeNum(Math.min(...levels), Math.max(...levels), 0.1, false);
    };
    const readout = (format) => (_plot, _value, _series, index) =>
      index == null || index >= series.times.length ? "–" : format(index);
    const rule = { stroke: colour("--line"), width: 1 };
    const axis = { stroke: colour("--muted"), font: "11px system-ui, sans-serif", grid: rule, ticks: rule };
    const widest = (_, texts) => 22 + 7 * Math.max(3, ...(texts ?? []).map((text) => text.length));
    const steps = hasLanes ? { splits: () => [...lanes().keys()] } : kind !== "double" && { incrs: WHOLE_STEPS };
    const colours = () => ({ good: colour("--accent")(), doubtful: colour("--bad")(), muted: colour("--muted")() });
    return {
      ...size(),
      ms: 1,
      ...(zone() === "UTC" && { tzDate: (time) => uPlot.tzDate(new Date(time), "Etc/UTC") }),
      padding: [10, 28, 0, 0],
      scales: { x: { range: () => range }, y: { range: heights } },
      axes: [
        { ...axis, values: TIME_LABELS, space: 90, size: 44 },
        { ...axis, ...steps, values: (_, ticks) => (labels = labelsOf(ticks)), size: widest },
      ],
      series: [
        { label: "Time", value: readout((index) => exactTime(series.times[index])) },
        {
          label: name,
          value: readout(
            (index) =>
              (series.exact[index] ?? inWords(series.values[index])) + (series.good[index] ? "" : " (not good)"),
          ),
          stroke: colour("--accent"),
          paths: () => null,
          points: { show: false },
        },
      ],
      cursor: { y: false, dataIdx: pointedAt, drag: { setScale: false }, bind: { dblclick: () => reset } },
      hooks: { setSelect: [selected], draw: [(plot) => paint(plot, series, until, colours()), describe] },
    };
  }

  /** For those who cannot see the canvas. */
  function describe({ ctx: { canvas } }) {
    canvas.role = "img";
    canvas.ariaLabel = `${drawn.name}, on an axis of ${labels?.join(", ")}`;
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
    /** The last value holds until the end of `window`, or until `now`. */
    draw(column, window, now, reply) {
      [range, until, series] = [window, Math.min(window[1], now), reply];
      // The leading row is pointed at where its value enters the chart.
      const data = [reply.times.map((time) => Math.max(time, window[0])), reply.values];
      if (column === drawn) return plot.setData(data);
      plot?.destroy();
      drawn = column;
      plot = new uPlot(options(column), data, element);
    },
  };
}

const shortened = (text) => (text.length > LONGEST_LABEL ? `${text.slice(0, LONGEST_LABEL - 1)}…` : text);
