// The list of words: its filter, its arrow keys, and its marks.

import { byId, counted, fill, h, icon, moveFocus, syncChildren, unseen, whileBusy } from "./dom.js";
import { checkAll, findingsAbout, MAX_TAKES, onlyOneIsChecked } from "./findings.js";
import { library } from "./library.js";
import { attempt } from "./notices.js";
import { wordsLike } from "./picker.js";

const FEW_WORDS = 8; // need no filter

const targets = new WeakMap(); // of each row
let onPick;

/** Return the word of the row that holds an element, if one does. */
export const wordAt = (element) => targets.get(element.closest?.("#word-list li"));

/** Show the list, with the open word marked. A new word, which has no takes yet, comes first. */
export function showList(open) {
  const all = open && !open.id ? [open, ...library.words] : library.words;
  const isLong = all.length > FEW_WORDS;
  const words = isLong ? wordsLike(all, byId("filter").value) : all;
  const make = () => h("li", {}, h("button", { onclick: ({ currentTarget }) => pick(currentTarget) }));
  const rows = syncChildren(
    byId("word-list"),
    words.map(({ id, word }) => id ?? `new ${word}`),
    make,
  );
  for (const [index, word] of words.entries()) {
    const button = rows[index].firstChild;
    targets.set(rows[index], word);
    button.ariaCurrent = word === open ? "true" : null;
    button.tabIndex = word === (words.includes(open) ? open : words[0]) ? 0 : -1; // the list is one stop for Tab
    labelRow(button, word);
  }
  byId("finding").hidden = !isLong;
  byId("no-such-word").hidden = words.length > 0 || !isLong;
  fill(byId("show-all"), byId("show-all").ariaExpanded === "true" ? "Fewer" : `All ${all.length}`);
  byId("unchecked").hidden = !onlyOneIsChecked();
}

function labelRow(button, word) {
  const doubtful = findingsAbout(word.word).length > 0;
  const state = JSON.stringify([word, doubtful]);
  if (button.dataset.shown === state) return; // a click is lost if the element under it is replaced
  button.dataset.shown = state;
  const own = { class: "tag", title: "Its own sensitivity" };
  fill(
    button,
    h("bdi", { class: "name" }, word.word),
    word.negative && h("span", { class: "tag" }, "refuse"),
    word.sensitivity !== null && h("span", own, unseen("sensitivity "), word.sensitivity.toFixed(2)),
    doubtful && [icon("warning"), unseen("needs attention,")],
    h(
      "span",
      { class: "count" },
      h("span", { "aria-hidden": true }, String(word.takes)),
      unseen(counted(word.takes, "take")),
    ),
  );
}

function pick(button) {
  byId("show-all").ariaExpanded = "false";
  onPick(wordAt(button));
  byId("word-name").focus();
}

/** Scroll the list alone: `scrollIntoView` would move the page too. */
export function scrollToOpenWord() {
  const list = byId("word-list");
  const row = list.querySelector("[aria-current]");
  if (!row) return;
  list.scrollTop = Math.max(
    Math.min(list.scrollTop, row.offsetTop),
    row.offsetTop + row.offsetHeight - list.clientHeight,
  );
}

/** `picked` is called with the word to open, and `render` when the list should be shown again. */
export function setUpList(picked, render) {
  const [list, filter, more] = ["word-list", "filter", "show-all"].map(byId);
  const buttons = () => [...list.querySelectorAll("button")];
  onPick = picked;
  const walk = (event, stops) => {
    const word = moveFocus(event, stops) && wordAt(document.activeElement);
    if (word) picked(word);
  };
  list.addEventListener("keydown", (event) => walk(event, buttons()));
  filter.oninput = render;
  filter.addEventListener("keydown", (event) => {
    if (event.key === "Enter") buttons()[0]?.click();
    else walk(event, [filter, ...buttons()]);
  });
  more.onclick = () => {
    more.ariaExpanded = String(more.ariaExpanded !== "true");
    render();
  };
  fill(byId("check-limit"), String(MAX_TAKES));
  const check = () => attempt("check", () => checkAll().then(render));
  byId("check-all").onclick = () => whileBusy(byId("check-all"), check);
}
