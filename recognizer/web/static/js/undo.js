// Undoing the deletions that the server remembers. There is no time limit: not everyone can click quickly.

import { Problem } from "./api.js";
import { byId, counted, fill, focusView, h, quoted, remembered, syncChildren, whileBusy } from "./dom.js";
import { change, library, watch, wordNamed } from "./library.js";
import { announce, attempt, report } from "./notices.js";
import { newQueue } from "./queue.js";

const TEXT_INPUT = "input:not([type=checkbox], [type=range])";

// The bar passes over deletions that were dismissed, or whose undoing was refused. The list still has them.
const passed = remembered(sessionStorage, "passed deletions", []);
const inTurn = newQueue();
let onRestored;

const latest = () => library.deletions.find(({ undo }) => !passed.get().includes(undo));

function describe({ word, takes, whole }) {
  if (whole) return [quoted(word), ` and its ${counted(takes.length, "take")}`];
  return [takes.length > 1 ? `${takes.length} takes` : `take ${takes[0]}`, " of ", quoted(word)];
}

function render() {
  const { deletions } = library;
  byId("undo-bar").hidden = !latest();
  if (latest()) fill(byId("undo-text"), "Deleted ", describe(latest()), ".");
  byId("deleted").hidden = !deletions.length;
  fill(byId("deleted-count"), String(deletions.length));
  const rows = syncChildren(
    byId("deletions"),
    deletions.map(({ undo }) => undo),
    (index) => rowOf(deletions[index]),
  );
  for (const [index, row] of rows.entries()) fill(row.firstChild, describe(deletions[index]));
}

function rowOf(deletion) {
  const onclick = (event) => whileBusy(event.currentTarget, () => inTurn(() => restore(deletion)));
  const id = `deletion-${deletion.undo}`;
  return h("li", {}, h("span", { id }), h("button", { onclick, "aria-describedby": id }, "Restore"));
}

/** Follow up the server's answer to a deletion. */
export function offerUndo({ undo }) {
  if (latest()?.undo === undo) return byId("undo").focus({ preventScroll: true }); // the button that deleted has gone
  focusView();
  report("delete", new Problem("Deleted. The recording was damaged, so it cannot be brought back."));
}

function pass(...deletions) {
  passed.set([...passed.get(), ...deletions.map(({ undo }) => undo)]);
  render();
}

function restore(deletion) {
  return attempt(`undo ${deletion.undo}`, async () => {
    const { added, repeated, errors } = await change("POST", `undo/${deletion.undo}`).catch((problem) => {
      if (problem.isPassing) throw problem;
      pass(deletion);
      throw new Problem(`That deletion was not undone. ${problem.message}`, problem.kind);
    });
    announce("Restored.");
    onRestored(wordNamed([...added, ...repeated][0].word), { focus: !byId("undo").offsetParent });
    if (!errors.length) return;
    pass(deletion);
    throw new Problem(`Restored all but ${counted(errors.length, "take")}, still under Deleted. ${errors[0]}`);
  });
}

/** With Caps Lock the key is "Z". A layout with no Latin letters has the shortcut on the physical key. */
function isUndoShortcut({ key, code, ctrlKey, metaKey, shiftKey, altKey }) {
  const isZ = /^[ -~]$/.test(key) ? key.toLowerCase() === "z" : code === "KeyZ";
  return isZ && (ctrlKey || metaKey) && !shiftKey && !altKey;
}

/** `restored` is called with the word that got its takes back. */
export function setUpUndo(restored) {
  onRestored = restored;
  const undoLatest = () => inTurn(() => latest() && restore(latest()));
  byId("undo").onclick = undoLatest;
  byId("keep").onclick = () => {
    pass(...library.deletions);
    focusView();
  };
  byId("erase-deleted").onclick = () =>
    attempt("erase", async () => {
      if (!confirm("Erase all deleted takes? They can then no longer be restored.")) return;
      await change("DELETE", "undo");
      announce("Erased the deleted takes.");
      focusView();
    });
  document.addEventListener("keydown", (event) => {
    if (!isUndoShortcut(event) || event.target.matches(TEXT_INPUT) || byId("picker").open) return;
    event.preventDefault(); // or the browser would also undo the last edit of a text input that has lost the focus
    undoLatest();
  });
  watch(render);
}
