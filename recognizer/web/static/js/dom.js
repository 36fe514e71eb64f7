// Building elements. Strings only ever become text nodes, so a word's name cannot become markup.

import { OUTLINES, SOLID } from "./icons.js";

export const byId = (id) => document.getElementById(id);

/** Make an element. An attribute that starts with "on" is a listener; a child that is false or null is left out. */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else element.setAttribute(name, value);
  }
  return fill(element, ...children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return element;
}

export function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return fill(element, ...children);
}

export function icon(name) {
  const path = svg("path", { d: OUTLINES[name], fill: SOLID.includes(name) ? "currentColor" : "none" });
  return svg("svg", { class: "icon", viewBox: "0 0 24 24", "aria-hidden": true }, path);
}

export const iconButton = (name, label, onclick) =>
  h("button", { class: "quiet bare", "aria-label": label, title: label, onclick }, icon(name));

/** Text for screen readers alone. */
export const unseen = (text) => h("span", { class: "unseen" }, text);

/** A word inside a sentence, isolated so that right-to-left script does not reorder its neighbours. */
export const quoted = (word) => ["“", h("bdi", {}, word), "”"];

export const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

export const percent = (share, digits = 0) => `${(100 * share).toFixed(digits)}%`;

/** Undo Python's quoting, which spells out such characters as the joiners in Persian words and in emoji. */
const unescaped = (text) =>
  text.replace(/\\(x[\da-f]{2}|u[\da-f]{4}|U000[\da-f]{5}|['\\])/g, (_, code) =>
    code.length > 1 ? String.fromCodePoint(parseInt(code.slice(1), 16)) : code,
  );

/** Typeset a message from the server, which marks `commands` and 'words' as a terminal would show them. */
export function prose(message) {
  return message.split(/(`[^`]+`|(?<=^|\s)(?:'(?:\\.|[^'\\])+'|"[^"]+")(?=[\s.,:?]|$))/).map((part, index) => {
    if (index % 2 === 0) return part;
    return part.startsWith("`") ? h("code", {}, part.slice(1, -1)) : quoted(unescaped(part.slice(1, -1)));
  });
}

export const problemNote = (message, remedy) =>
  h("p", { class: "note bad" }, icon("warning"), h("span", {}, prose(message)), remedy);

/** Move the focus among some elements by an arrow key, Home or End. Return whether the key was one of those. */
export function moveFocus(event, elements) {
  const at = elements.indexOf(event.target);
  const inText = event.target.matches("input");
  const sideways = inText ? {} : { ArrowLeft: at - 1, ArrowRight: at + 1, Home: 0, End: elements.length - 1 };
  const to = { ArrowUp: at - 1, ArrowDown: at + 1, ...sideways }[event.key];
  if (to === undefined || event.altKey || event.ctrlKey || event.metaKey) return false;
  event.preventDefault();
  elements[to]?.focus();
  return true;
}

/** A value that outlasts a reload, in `localStorage` or `sessionStorage`. */
export const remembered = (storage, name, initial) => ({
  get: () => JSON.parse(storage.getItem(name)) ?? initial,
  set: (value) => storage.setItem(name, JSON.stringify(value)),
});

/** Put the focus at the top of the view, for when the element that had it has gone. */
export function focusView() {
  const headings = [...document.querySelectorAll("main h2")];
  headings.find((heading) => heading.offsetParent)?.focus({ preventScroll: true });
}

/** Give a list one child for each key, in order. Children that stay are not touched, so they keep the focus. */
export function syncChildren(list, keys, make) {
  const wanted = new Set(keys.map(String));
  for (const child of [...list.children]) if (!wanted.has(child.dataset.key)) child.remove();
  const present = new Map([...list.children].map((child) => [child.dataset.key, child]));
  return keys.map((key, index) => {
    const child = present.get(String(key)) ?? make(index);
    child.dataset.key = key;
    if (list.children[index] !== child) list.insertBefore(child, list.children[index] ?? null);
    return child;
  });
}

/** Show a button as busy while its work lasts, and ignore it meanwhile. Disabling it would drop the focus. */
export async function whileBusy(button, work) {
  if (button.ariaDisabled) return;
  button.ariaDisabled = "true";
  try {
    await work();
  } finally {
    button.ariaDisabled = null;
  }
}
