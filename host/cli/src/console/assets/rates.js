// Rates, worked out from the host's counters for as long as the page has been open.

import { h, tile } from "./dom.js";
import { count, rate } from "./format.js";

const KEPT = 60;
const SVG = "http://www.w3.org/2000/svg";

/** Oldest first. */
const samples = [];

export function recordCounters({ now, connectors }) {
  const counters = new Map(connectors.map(({ name, calls, rows, failures }) => [name, { calls, rows, failures }]));
  samples.push({ seconds: Date.parse(now) / 1000, counters });
  if (samples.length > KEPT) samples.shift();
}

/** A counter's rise per second between one sample and the next, over some connectors. A restart counts as no rise. */
export function rates(counter, connectors) {
  return samples.slice(1).map((sample, index) => {
    const before = samples[index];
    const rise = ({ name }) =>
      Math.max(0, sample.counters.get(name)?.[counter] - before.counters.get(name)?.[counter]) || 0;
    return sum(connectors.map(rise)) / Math.max(sample.seconds - before.seconds, 0.001);
  });
}

const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

export function sparkline(values) {
  const highest = Math.max(...values) || 1;
  const [svg, line] = ["svg", "polyline"].map((tag) => document.createElementNS(SVG, tag));
  line.setAttribute("points", values.map((value, index) => `${index},${1 - value / highest}`).join(" "));
  svg.setAttribute("viewBox", `0 0 ${Math.max(values.length - 1, 1)} 1`);
  svg.setAttribute("preserveAspectRatio", "none");
  svg.classList.add("spark");
  svg.append(line);
  return svg;
}

/** A tile each for the calls, rows and failures of some connectors. */
export function rateTiles(connectors) {
  const labels = { calls: "Calls from Atlas", rows: "Rows sent", failures: "Failures" };
  return Object.entries(labels).map(([counter, label]) => {
    const values = rates(counter, connectors);
    const figure = h(counter === "failures" && values.at(-1) ? "span.bad" : "span", `${rate(values.at(-1))}/s`);
    const total = sum(connectors.map((connector) => connector[counter]));
    return tile(label, h("div.row", figure, sparkline(values)), `${count(total)} in all`);
  });
}
