// One path: a series as a trend, a rowset as a table, and a template as a form that leads to either.

import { get, keepFresh, superseding } from "./api.js";
import { trouble } from "./connector.js";
import { callout, empty, fill, h, region } from "./dom.js";
import { refusal } from "./events.js";
import { roundedUp } from "./format.js";
import { liveValue } from "./live.js";
import { address, visit } from "./place.js";
import { rowset } from "./rows.js";
import { trend } from "./trend.js";

const REFRESH_INTERVAL = 5000;

export function templateView({ template }) {
  const form = parameterForm(template, "");
  queueMicrotask(() => form.querySelector("input")?.focus());
  const hint = empty("This template stands for many paths. Fill it in to read one of them.");
  return { element: h("div.stack", h("h1", template), h("div.card", form, hint)) };
}

export function pathView({ path, template }, lifetime) {
  const connector = path.split("/")[0];
  const [facts, live, notices] = [h("div.row.muted"), h("div.live.last"), h("div.stack")];
  const body = h("div.stack", empty("Reading…"));
  const showFacts = region(facts, (binding) => [
    h("a", { href: address({ connector }) }, connector),
    binding && summary(binding),
  ]);
  const showNotices = region(notices, (problem, error, warnings) => [
    problem && trouble(problem),
    error && refusal(error),
    warnings?.length > 0 && warningBox(connector, warnings),
  ]);
  const nextContent = superseding(lifetime);
  let [skew, newest] = [0, NaN];
  // The host's clock counts, since the browser's may be off.
  const clock = { now: () => Date.now() + skew, newest: () => newest };
  let binding, error, report, content, value;

  function open() {
    const signal = nextContent();
    content = binding.time_axis ? trend(path, binding, clock, signal) : rowset(path, signal);
    fill(body, content.element);
    content.move();
    const heard = (at) => {
      // A row that only marks an outage may be dated 1970, and so the window never moves back here.
      if (at > newest) newest = at;
      content.notice(at);
    };
    const series = { axis: binding.time_axis, column: content.column, clock, heard };
    value = binding.time_axis && liveValue(fill(live), path, series, signal);
  }

  async function read(signal) {
    const before = binding;
    [binding, error] = [await get("binding", { path }, signal), undefined];
    skew = Date.parse(binding.now) - Date.now();
    const differs = (key) => JSON.stringify(before?.[key]) !== JSON.stringify(binding[key]);
    if (binding.newest) newest = roundedUp(binding.newest);
    if (differs("columns") || differs("time_axis")) open();
    else if (differs("newest_row") && binding.newest) {
      value.correct(binding.newest_row);
      content.notice(newest);
    }
    show();
    return REFRESH_INTERVAL;
  }

  function failed({ message, status, fault }) {
    // What is open says why it has no answer by itself.
    if (!content) fill(body);
    else if (!error) content.notice?.(-Infinity);
    error = { message, status, fault };
    show();
  }

  function show() {
    const { name, state, last_error } = report ?? {};
    // A path that is not served may be one of a file that was refused.
    const warnings = error?.status === 404 ? report?.warnings : binding?.warnings;
    showFacts(binding);
    showNotices(report && state !== "serving" && { name, state, last_error }, !content && error, warnings);
  }

  show();
  keepFresh(read, failed, lifetime).now();
  const heading = h("div.row", h("div", h("h1", path), facts), live);
  return {
    element: h("div.stack", heading, template && parameterForm(template, path), notices, body),
    move: () => content?.move(),
    update({ connectors }) {
      report = connectors.find(({ name }) => name === connector);
      show();
    },
  };
}

function summary({ description, unit, time_axis, columns }) {
  const kinds = columns.slice(0, 8).map(({ name, kind }) => `${name}: ${kind}`);
  return [
    description && h("span.description", description),
    unit && h("span.unit", `Unit: ${unit}`),
    time_axis ? kinds.join(" · ") : "A rowset, with no time axis",
  ];
}

function warningBox(connector, warnings) {
  const notes = h("a", { href: address({ connector }) }, `All notes of ${connector}`);
  return callout(
    "warn",
    "Its connector warns:",
    warnings.map((text) => h("p", text)),
    h("p", notes),
  );
}

/** An input for each `[Name]` or `[Name:path]` segment, filled in from `path`. */
function parameterForm(template, path) {
  const values = path.split("/");
  const segments = template.split("/").map((text, index) => {
    const [, name, rest] = text.match(/^\[(.+?)(:path)?\]$/) ?? [];
    if (!name) return { text };
    const value = rest ? values.slice(index).join("/") : (values[index] ?? "");
    const rule = rest ? {} : { pattern: "[^\\/]+", title: "One segment, without a /" };
    return { name, input: h("input", { value, required: true, ...rule }) };
  });
  const onsubmit = (event) => {
    event.preventDefault();
    visit({ path: segments.map(({ text, input }) => input?.value ?? text).join("/"), template });
  };
  const labels = segments.map(({ name, input }) => input && h("label.row", name, input));
  return h("form.row", { onsubmit }, labels, h("button.primary", "Read"));
}
