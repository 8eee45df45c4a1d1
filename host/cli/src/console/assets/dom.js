// Elements are built only here, and a string only ever becomes a text node. So no plugin or file can inject markup.

import { zone } from "./format.js";

/** Makes an element from `"tag.class.class"`, optional attributes, and children. `onclick` and its kin are listeners. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element[name] = value;
    else if (value !== false) element.setAttribute(name, value);
  }
  return fill(element, children);
}

/** Replaces an element's children. Lists are flattened, and `null`, `undefined` and `false` are left out. */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return element;
}

/** Gives a function that redraws `element`. What has not changed is left in place, with its focus and selection. */
export function region(element, draw) {
  let shown;
  return (...data) => {
    const now = JSON.stringify([zone(), data]);
    if (now === shown) return;
    shown = now;
    patch(element, [...fill(h("div"), draw(...data)).childNodes]);
  };
}

/** Makes the children of `parent` look like `wanted`. */
function patch(parent, wanted) {
  for (const [index, node] of wanted.entries()) {
    const old = parent.childNodes[index];
    // Lists grow at the top, which only pushes the old entries down.
    const isPushedDown = () =>
      ["LI", "TR"].includes(old.nodeName) &&
      !old.isEqualNode(node) &&
      wanted.slice(index).some((later) => later.isEqualNode(old));
    if (!old || isPushedDown()) parent.insertBefore(node, old ?? null);
    else if (old.nodeName !== node.nodeName) old.replaceWith(node);
    else if (old.nodeType === Node.ELEMENT_NODE) update(old, node);
    else if (old.data !== node.data) old.data = node.data;
  }
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
}

function update(old, wanted) {
  for (const name of old.getAttributeNames()) if (!wanted.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of wanted.attributes) old.setAttribute(name, value);
  [old.onclick, old.ontoggle] = [wanted.onclick, wanted.ontoggle];
  patch(old, [...wanted.childNodes]);
}

export const card = (title, ...content) => h("section.card", h("h2", title), content);

export const empty = (text) => h("p.empty", text);

/** `tone` is good, warn, bad or neutral. */
export const badge = (tone, text) => h(`span.badge.${tone}`, text);

export const callout = (tone, title, ...content) => h(`div.callout.${tone}`, h("strong", title), content);

export const tile = (label, figure, detail) =>
  h("div.card.tile", h("div.muted", label), h("div.figure", figure), h("div.muted", detail));

/** A line of text with buttons to the page before and after. */
export function pager(text, { offset, size, more }, go) {
  const turn = (label, arrow, to, possible) =>
    h("button", { "aria-label": label, disabled: !possible, onclick: () => go(to) }, arrow);
  const turns = [turn("Previous page", "‹", offset - size, offset > 0), turn("Next page", "›", offset + size, more)];
  return h("div.pager", h("span", text), (offset > 0 || more) && turns);
}
