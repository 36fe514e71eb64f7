// A dialog that asks for a word: one of the library's, or a new one.

import { byId, fill, h, moveFocus, quoted } from "./dom.js";
import { hasGone, library, quotedName, targetNamed } from "./library.js";
import { newQueue } from "./queue.js";

const inTurn = newQueue();

const loosely = (text) =>
  text
    .normalize("NFKD")
    .replace(/\p{Mn}/gu, "")
    .trim()
    .toLowerCase();

/** List the words that contain `text`, ignoring case and accents: the exact match first, then those it begins. */
export function wordsLike(words, text) {
  const [exact, folded] = [text.normalize().trim(), loosely(text)];
  const criteria = [
    (word) => word === exact,
    (word) => word.toLowerCase() === exact.toLowerCase(),
    (word) => loosely(word) === folded,
    (word) => loosely(word).startsWith(folded),
    (word) => loosely(word).includes(folded),
  ];
  const groups = Object.groupBy(words, ({ word }) => criteria.findIndex((isMet) => isMet(word)));
  return criteria.flatMap((_, rank) => groups[rank] ?? []);
}

/** Ask a question whose answer is a word. Return its target, or null if the user cancels. */
export async function pickWord(question, { typed = "", except } = {}) {
  const choice = await inTurn(() => new Promise((resolve) => ask(question, typed, except, resolve)));
  return typeof choice === "string" ? targetNamed(choice) : choice;
}

/** Return the same target; or, if its word has been deleted, the one that the user picks instead. */
export const presentOrPicked = async (target) =>
  hasGone(target) ? pickWord([quotedName(target), " has been deleted. Which word is it?"]) : target;

function ask(question, typed, except, resolve) {
  const [dialog, input, list] = ["picker", "picker-name", "picker-words"].map(byId);
  const words = library.words.filter(({ id }) => id !== except?.id);
  let choice = null;
  const option = (value, ...label) =>
    h("button", { type: "button", onclick: () => ((choice = value), dialog.close()) }, label);
  const isKnown = () => words.some(({ word }) => word === input.value.trim());
  input.oninput = () => {
    const name = input.value.trim();
    const found = wordsLike(words, name);
    fill(
      list,
      found.map((word) =>
        option(word, h("bdi", {}, word.word), word.negative && h("span", { class: "tag" }, "refuse")),
      ),
      name && !isKnown() && option(name, h("span", {}, "New word ", quoted(name))),
    );
  };
  byId("picker-form").onsubmit = (event) => {
    event.preventDefault();
    if (input.value.trim() && (isKnown() || list.children.length === 1)) list.firstChild.click();
    else list.firstChild?.focus();
  };
  dialog.onkeydown = (event) => void moveFocus(event, [input, ...list.children]);
  byId("picker-cancel").onclick = () => dialog.close();
  dialog.onclose = () => resolve(choice);
  fill(byId("picker-question"), question);
  input.value = typed;
  input.oninput();
  dialog.showModal();
}
