// The sidebar's list of paths. The host searches and pages it, as there may be 100,000.

import { get, superseding } from "./api.js";
import { empty, fill, h, pager, region } from "./dom.js";
import { count, counted } from "./format.js";
import { address, amend, place, visit } from "./place.js";

const TYPING_PAUSE = 150;
/** A catalog can change with no sign in its connector's report. */
const REFRESH_INTERVAL = 15_000;

export function pathList(element) {
  const [list, footer] = [h("ul"), h("div")];
  const input = h("input", { type: "search", placeholder: "Search", "aria-label": "Search paths", oninput, onkeydown });
  const showList = region(list, (paths, current) => paths.map((listed) => item(listed, current)));
  const showFooter = region(footer, (offset, shown, total, size) => {
    const text =
      total > size ? `${count(offset + 1)}–${count(offset + shown)} of ${count(total)}` : counted(total, "path");
    return pager(text, { offset, size, more: offset + shown < total }, turnTo);
  });
  const nextRequest = superseding();
  let [offset, paths, loadedAt] = [0, [], 0];
  let current, loadedFor, typing;

  async function load() {
    const signal = nextRequest();
    loadedAt = Date.now();
    try {
      const page = await get("paths", { search: input.value, offset }, signal);
      if (offset > 0 && offset >= page.total) return turnTo(0);
      paths = page.paths;
      showList(paths, current);
      showFooter(offset, paths.length, page.total, page.page_size);
      fill(problem);
      return paths;
    } catch (error) {
      if (signal.aborted) return;
      fill(problem, empty(error.status ? error.message : "The host does not answer."));
      loadedAt = 0;
    }
  }

  async function turnTo(wanted) {
    offset = wanted;
    const found = await load();
    list.scrollTo(0, 0);
    return found;
  }

  /** Enter opens the first match. */
  async function onkeydown({ key }) {
    if (key !== "Enter") return;
    clearTimeout(typing);
    const [first] = (await turnTo(0)) ?? [];
    if (first) visit(viewOf(first));
  }

  function oninput() {
    amend({ search: input.value });
    clearTimeout(typing);
    typing = setTimeout(() => turnTo(0), TYPING_PAUSE);
  }

  const problem = h("div");
  fill(element, h("h2", "Paths"), input, problem, list, footer);
  return {
    search(text) {
      input.value = text;
      input.focus();
      oninput();
    },
    /** Follows the address. */
    move() {
      const { path, template, search = "" } = place();
      current = template ?? path;
      if (input.value !== search) {
        input.value = search;
        turnTo(0);
      }
      showList(paths, current);
    },
    update({ connectors }) {
      const versions = JSON.stringify(connectors.map(({ name, state, history }) => [name, state, history[0]?.time]));
      if (versions !== loadedFor || Date.now() - loadedAt > REFRESH_INTERVAL) load();
      loadedFor = versions;
    },
  };
}

const viewOf = ({ path, template }) => (template ? { template: path } : { path });

function item({ path, template, rowset, unit, description }, current) {
  const segment = (text) => (template && text.startsWith("[") ? h("span.parameter", text) : text);
  const name = h("span", path.split(/(\/)/).map(segment));
  const href = address(viewOf({ path, template }));
  const aside = rowset ? "table" : unit;
  const attributes = { href, title: description ?? false, "aria-current": path === current };
  return h("li", h("a", attributes, name, aside && h("small.muted", aside)));
}
