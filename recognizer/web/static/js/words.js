// The view "Words": the list, and the open word with its takes.

import { byId, counted, fill, quoted, remembered, whileBusy } from "./dom.js";
import { chooseWith } from "./drops.js";
import { dismissedAbout, findingNote, findingsAbout, recheck, restoreDismissed } from "./findings.js";
import { change, ENOUGH_TAKES, library, newWord, queryFor, targetNamed, watch, wordNamed, wordOf } from "./library.js";
import { announce, attempt, withdraw } from "./notices.js";
import { pickWord } from "./picker.js";
import { whenNotPointedAt } from "./pointer.js";
import { Recorder } from "./recorder.js";
import { setUpSlider } from "./sensitivity.js";
import { showFindings, showTakes } from "./takes.js";
import { TypingForm } from "./typing.js";
import { offerUndo, setUpUndo } from "./undo.js";
import { addFiles, addFolder } from "./uploads.js";
import { scrollToOpenWord, setUpList, showList, wordAt } from "./wordlist.js";

const lastOpen = remembered(sessionStorage, "open word", null);

let open = null; // a target. If its word goes, no other takes its place: the next click was not meant for that.
let recorder, typingForm, showSensitivity;

/** The open word as it now is, or undefined if it has gone. Its id can change when the server restarts. */
const current = () => open && (wordOf(open) ?? wordNamed(open.word) ?? (open.id ? undefined : open));

const isUsable = (word) => word.typed > 0 || word.takes >= ENOUGH_TAKES;

export function openWord(target) {
  location.hash = "#words";
  if (target && target !== current()) {
    open = target;
    recorder.stop();
    typingForm.close();
    byId("next-step").hidden = byId("word-tuning").hidden = true;
    showRenaming(false);
  }
  render();
  scrollToOpenWord();
}

export function recordWord(target) {
  openWord(target);
  // Only once the view shows can it have the focus.
  const focus = () => byId("record").focus();
  if (byId("words-view").hidden) window.addEventListener("hashchange", focus, { once: true });
  else focus();
}

function render() {
  if (!open) {
    open = lastOpen.get();
    open = current() ?? library.words[0];
    requestAnimationFrame(scrollToOpenWord);
  }
  const word = current();
  if (!word) recorder.stop();
  if (word || !library.words.length) lastOpen.set((open = word ?? null));
  byId("words-view").classList.toggle("empty", !word && !library.words.length);
  byId("word").hidden = !word;
  byId("word-gone").hidden = Boolean(word) || !library.words.length;
  if (open) fill(byId("gone-name"), quoted(open.word));
  showList(word);
  if (word) renderWord(word);
  // A check that fails is tried again at the next change, or when the server is back.
  recheck(word?.word).then(
    (isNew) => isNew && render(),
    () => {},
  );
}

function renderWord(word) {
  const hasOwn = word.sensitivity !== null;
  const facts = [
    word.takes ? counted(word.takes, "take") : "No takes yet. It is saved with its first.",
    word.typed > 0 && `${word.typed} typed`,
    word.negative && "a sound to refuse",
    hasOwn && `its own sensitivity is ${word.sensitivity}`,
  ];
  fill(byId("word-name").firstChild, word.word);
  fill(byId("word-facts"), facts.filter(Boolean).join(" · "));
  byId("rename").hidden = byId("delete-word").hidden = !word.takes;
  byId("tune").hidden = !word.takes || word.negative;
  byId("tune").ariaExpanded = String(!byId("word-tuning").hidden);
  byId("follow").hidden = !hasOwn;
  showSensitivity();
  showTakes(word);
  whenNotPointedAt(".take-row, .gap", renderNotes);
}

function renderNotes() {
  const word = current();
  if (!word) return;
  const [findings, dismissed] = [findingsAbout(word.word), dismissedAbout(word.word)];
  if (!isUsable(word)) byId("next-step").hidden = true;
  showFindings(findings, render);
  fill(
    byId("word-findings"),
    findings.filter(({ take }) => take === null).map((finding) => findingNote(finding)),
  );
  byId("undismiss").hidden = !dismissed.length;
  fill(byId("undismiss"), `Show ${counted(dismissed.length, "dismissed warning")}`);
}

function add(event) {
  event.preventDefault();
  return attempt("new word", async () => {
    recordWord(await targetNamed(byId("new-name").value, byId("new-negative").checked));
    byId("new-word").reset();
  });
}

function showRenaming(shown) {
  byId("renaming").hidden = !shown;
  byId("word-head").hidden = shown;
  withdraw("rename");
}

function setUpRenaming() {
  const [form, input] = [byId("renaming"), byId("other-name")];
  byId("rename").onclick = () => {
    showRenaming(true);
    input.value = open.word;
    input.focus();
    input.select();
  };
  form.addEventListener("keydown", (event) => event.key === "Escape" && form.reset());
  form.onreset = () => {
    showRenaming(false);
    byId("rename").focus();
  };
  form.onsubmit = (event) => {
    event.preventDefault();
    attempt("rename", async () => {
      const { word } = await change("PATCH", "words", queryFor(open), { name: input.value });
      announce(`Renamed to ${word}.`);
      form.reset();
    });
  };
}

function setUpTuning() {
  const saver =
    (query = queryFor(open)) =>
    (sensitivity) =>
      change("PATCH", "words", query, { sensitivity });
  showSensitivity = setUpSlider(byId("word-tuning"), () => open.sensitivity ?? library.settings.sensitivity, saver);
  byId("tune").onclick = () => {
    byId("word-tuning").hidden = !byId("word-tuning").hidden;
    render();
  };
  byId("follow").onclick = () => {
    byId("word-sensitivity").focus();
    attempt("sensitivity", () => saver()(null));
  };
}

function suggestNextStep() {
  const word = current();
  byId("next-step").hidden = !word || word.negative || !isUsable(word);
}

/** Enroll what was dropped or chosen. Folders are labelled by their names; loose files go to `target`, or ask. */
export async function enrollDrop({ files, folders }, target) {
  const addLoose = async () => {
    const question =
      files.length > 1 ? `Which word are these ${files.length} files?` : `Which word is ${files[0].name}?`;
    if (!target) openWord((target = await pickWord(question, { typed: byId("new-name").value })));
    if (!target) return;
    await addFiles(target, files);
    if (target.takes < ENOUGH_TAKES) suggestNextStep(); // the count from before these files
  };
  if (folders.length) location.hash = "#words";
  await Promise.all([files.length && addLoose(), addFolders(folders)]);
}

const addFolders = (folders, fallbackTarget) =>
  Promise.all(folders.map((folder) => attempt(`folder ${folder.name}`, () => addFolder(folder, fallbackTarget))));

/** Files, or one folder of them, become takes of the row's word. Several folders are each their own word. */
const enrollRowDrop = ({ files, folders }, row) =>
  Promise.all([addFiles(row, files), addFolders(folders, folders.length === 1 ? row : undefined)]);

function handlerAt(element) {
  const [row, word] = [element && wordAt(element), current()];
  return row ? (drop) => enrollRowDrop(drop, row) : (drop) => enrollDrop(drop, word);
}

export function setUpWords() {
  recorder = new Recorder(current, suggestNextStep);
  typingForm = new TypingForm(current, suggestNextStep);
  const remove = () => attempt("delete", async () => offerUndo(await change("DELETE", "words", queryFor(open))));
  byId("new-word").onsubmit = add;
  byId("delete-word").onclick = () => whileBusy(byId("delete-word"), remove);
  byId("another").onclick = () => byId("new-name").focus();
  byId("record-again").onclick = () => recordWord(newWord(open.word, open.negative));
  byId("undismiss").onclick = () => {
    restoreDismissed(open.word);
    byId("word-name").focus();
    render();
    renderNotes(); // at once: the focus may have scrolled a take under the pointer, which would defer them
  };
  chooseWith(byId("add-files"), handlerAt);
  chooseWith(byId("add-folder"), handlerAt, { folder: true });
  setUpList(openWord, render);
  setUpRenaming();
  setUpTuning();
  setUpUndo((word, { focus }) => {
    openWord(word);
    if (focus) byId("word-name").focus();
  });
  watch(render);
  return { leave: () => recorder.stop(), handlerAt };
}
