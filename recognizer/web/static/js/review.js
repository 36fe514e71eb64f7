// The view "Review": the utterances that `--keep` has kept, one at a time. One key labels or discards each.

import { Problem, request } from "./api.js";
import { byId, fill, h, icon, percent, problemNote, quoted } from "./dom.js";
import * as store from "./library.js";
import { announce, attempt } from "./notices.js";
import { pickWord } from "./picker.js";
import { playButton } from "./player.js";
import { CUTS } from "./uploads.js";
import { candidatesOf } from "./utterance.js";

const { library } = store;

let shown = null; // { utterance, file, candidates }. It stays on show while the server lists it.
let last = null; // the latest decision: { item, takes }
let busy = false;

/** Do one thing to the utterance on show. A key that is pressed meanwhile would hit one that was not yet heard. */
async function step(work) {
  if (busy) return;
  byId("review").ariaBusy = busy = true;
  await attempt("review", work);
  // The utterance may have left the list meanwhile. A failure of `work` stays on show.
  if (isStale()) await attempt("review advance", () => advance({ play: false }));
  byId("review").ariaBusy = busy = false;
}

/** Whether the utterance on show has been reviewed elsewhere or dropped, or is of another library. */
const isStale = () => shown && !library.review.utterances.some(({ id }) => id === shown.utterance.id);

async function load(utterance) {
  const file = new File([await request("GET", `kept/${utterance.number}/audio`, { id: utterance.id })], "microphone");
  // If no word can be found in it, it can still be heard and discarded.
  const match = await store.upload("recognize", file).catch(() => ({ candidates: [] }));
  return { utterance, file, candidates: await candidatesOf(match) };
}

/** Show the next older utterance, or else the newest. */
async function advance({ play = true } = {}) {
  const { utterances } = library.review;
  const next = utterances.find(({ number }) => number < shown?.utterance.number) ?? utterances[0];
  try {
    shown = null;
    shown = next ? await load(next) : null;
  } finally {
    present({ play });
  }
}

function present({ play }) {
  const hadFocus = byId("review").contains(document.activeElement);
  renderCount();
  fill(byId("review-cuts"));
  if (!shown) return hadFocus && byId("review-title").focus();
  const { heard_at, word, nearest, confidence } = shown.utterance;
  const verdict = word ? ["Taken for ", quoted(word)] : nearest ? ["Refused, nearest to ", quoted(nearest)] : "Refused";
  const when = new Date(heard_at).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  const { file } = shown;
  const player = playButton("Play", () => file);
  player.ariaKeyShortcuts = "p";
  const facts = h("p", { class: "muted" }, `${percent(confidence)} sure · ${when}`);
  fill(byId("kept"), player, h("div", {}, h("h3", { class: "long", tabindex: -1 }, verdict), facts));
  const near = shown.candidates[0]?.target;
  fill(
    byId("labels"),
    shown.candidates.map(({ target }, index) => keyed(String(index + 1), store.nameLabel(target), () => label(target))),
    keyed("a", "Another word…", async () => label(await pickWord("Which word was it?"))),
  );
  fill(
    byId("other-verdicts"),
    keyed("n", "None of my words", async () => label(await store.negativeNear(near))),
    keyed("d", "Discard", () => settle([], "Discarded.")),
    keyed("s", "Skip", advance),
  );
  if (hadFocus) byId("kept").querySelector("h3").focus();
  if (play) player.click();
}

const keyed = (key, text, act) =>
  h("button", { "aria-keyshortcuts": key, onclick: () => step(act) }, h("kbd", { "aria-hidden": true }, key), text);

async function label(target, options = {}) {
  if (!target) return;
  await store.refresh();
  if (isStale()) throw new Problem("That utterance is no longer kept, so it was not added.");
  let added;
  try {
    ({ added } = await store.enroll(target, shown.file, options));
  } catch (problem) {
    if (!(problem.kind in CUTS) || options.split || options.whole) throw problem;
    return offerCuts(target, CUTS[problem.kind]);
  }
  const takes = added.length > 1 ? `${added.length} takes` : "a take";
  const role = target.negative ? "a sound to refuse, under " : `${takes} of `;
  await settle(added, "Added as ", role, store.quotedName(target), ".");
}

function offerCuts(target, cuts) {
  const buttons = Object.entries(cuts).map(([text, options]) =>
    h("button", { onclick: () => step(() => label(target, options)) }, text),
  );
  const message = h("span", {}, "That seems to be more than one take of ", store.quotedName(target), ".");
  fill(byId("review-cuts"), h("p", { class: "note" }, icon("warning"), message, buttons));
  announce(message.textContent);
  buttons[0].focus();
}

async function settle(added, ...outcome) {
  const { number, id } = shown.utterance;
  const discarded = await store.change("DELETE", `kept/${number}`, { id }).catch(store.ignoreNotFound);
  if (!discarded && !added.length) throw new Problem("That utterance is no longer kept. Nothing was discarded.");
  last = { item: shown, takes: store.withDigests(added) };
  fill(byId("last-verdict"), h("span", {}, outcome), keyed("u", "Undo", undo));
  announce(byId("last-verdict").firstChild.textContent);
  await advance();
}

/** Put the utterance back on the server before its takes are deleted, so that it always has a stored copy. */
async function undo() {
  const { number, duration, ...fields } = last.item.utterance;
  await store.change("PUT", `kept/${number}`, fields, last.item.file);
  await store.removeTakes(last.takes);
  shown = last.item;
  fill(byId("last-verdict"));
  present({ play: false });
}

function renderCount() {
  const count = library.review.utterances.length;
  fill(byId("review-count"), count > 0 && String(count));
  byId("review").hidden = !shown;
  byId("nothing-to-review").hidden = Boolean(shown) || count > 0;
  byId("not-keeping").hidden = library.review.keeping;
  fill(byId("review-problem"), library.review.problem && problemNote(library.review.problem));
}

function render() {
  renderCount();
  const needsCard = isStale() || (!shown && library.review.utterances.length > 0);
  if (needsCard && !byId("review-view").hidden) step(() => advance({ play: false }));
}

function onKey(event) {
  const isPlain = !event.ctrlKey && !event.metaKey && !event.altKey && !event.repeat;
  if (!isPlain || byId("review-view").hidden || byId("picker").open) return;
  const buttons = [...byId("review-view").querySelectorAll("[aria-keyshortcuts]")];
  const button = buttons.find((each) => each.ariaKeyShortcuts === event.key.toLowerCase() && each.offsetParent);
  if (!button) return;
  event.preventDefault();
  button.click();
}

export function setUpReview() {
  document.addEventListener("keydown", onKey);
  store.watch(render);
  return { enter: render };
}
