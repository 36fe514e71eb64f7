// The takes of the open word: each with its waveform or phonemes, its findings, and its buttons.

import { request } from "./api.js";
import { byId, fill, h, iconButton, svg, unseen, whileBusy } from "./dom.js";
import { dismiss, findingNote } from "./findings.js";
import { change, library, newWord, queryFor, quotedName, removeTake, takeNumbered, wordNamed } from "./library.js";
import { attempt, notify } from "./notices.js";
import { pickWord } from "./picker.js";
import { playButton } from "./player.js";
import { whenNotPointedAt } from "./pointer.js";
import { offerUndo } from "./undo.js";

const HEIGHT = 40;

const cards = new Map(); // by number and digest: in another library, the same number is another sound
let shownWord;

// A word may have hundreds of takes, so each is drawn when it comes into view.
const undrawn = new Map();
const viewport = new IntersectionObserver((entries) => {
  for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
    viewport.unobserve(target);
    draw(target).catch(() => {}); // it is tried again at the next change, or when the server is back
  }
});

/** Show a word's takes. One that has gone leaves a gap until the pointer leaves, so that the others stay put. */
export function showTakes(word) {
  const list = byId("takes");
  if ((word.id ?? word.word) !== shownWord) {
    shownWord = word.id ?? word.word;
    cards.clear();
    fill(list);
  }
  const own = library.takes.filter((take) => take.word === word.word);
  const takes = new Map(own.map((take) => [`${take.take} ${take.digest}`, take]));
  for (const [key, card] of cards) {
    if (takes.has(key)) continue;
    card.replaceWith(gapFor(card));
    cards.delete(key);
  }
  for (const [key, take] of takes) if (!cards.has(key)) cards.set(key, list.appendChild(cardOf(take)));
  whenNotPointedAt("#takes", closeGaps);
  for (const picture of undrawn.keys()) {
    viewport.unobserve(picture);
    if (picture.isConnected) viewport.observe(picture);
    else undrawn.delete(picture);
  }
}

function gapFor(card) {
  const gap = h("li", { class: "gap", "aria-hidden": true });
  gap.style.height = `${card.offsetHeight}px`;
  return gap;
}

function closeGaps() {
  for (const gap of byId("takes").querySelectorAll(".gap")) gap.remove();
}

export function showFindings(findings, onDismissed) {
  for (const card of cards.values()) {
    const own = findings.filter(({ take }) => take === Number(card.dataset.take));
    const place = card.lastChild;
    if (place.dataset.shown === JSON.stringify(own)) continue; // its buttons keep the focus
    place.dataset.shown = JSON.stringify(own);
    const accept = (finding) => () => {
      dismiss(finding);
      card.querySelector("button").focus();
      onDismissed();
    };
    fill(
      place,
      own.map((finding) => findingNote(finding, accept(finding))),
    );
  }
}

async function draw(picture) {
  const take = undrawn.get(picture);
  const { peaks, start, end } = await request("GET", `takes/${take.take}/waveform`);
  undrawn.delete(picture);
  const [first, last] = [start, end].map((seconds) => Math.round((seconds / take.duration) * peaks.length));
  const bars = peaks.map((peak, x) => {
    const height = Math.max(0.8, Math.min(1, peak) * (HEIGHT - 6));
    return `M${x + 0.5} ${(HEIGHT - height) / 2}v${height}`;
  });
  picture.setAttribute("viewBox", `0 0 ${peaks.length} ${HEIGHT}`);
  fill(
    picture,
    svg("rect", { x: first, width: last - first, height: HEIGHT }),
    svg("path", { d: bars.join("") }),
    svg("path", { d: bars.slice(first, last).join(""), class: "spoken" }),
  );
  const place = start === null ? "no word was found" : `the word lies from ${start.toFixed(2)} to ${end.toFixed(2)} s`;
  picture.setAttribute("aria-label", `Waveform: ${place}`);
}

function renderWaveform(take) {
  const picture = svg("svg", { class: "waveform", role: "img", "aria-label": "Waveform", preserveAspectRatio: "none" });
  undrawn.set(picture, take);
  return picture;
}

const renderPhonemes = ({ phonemes }) => h("p", { class: "phonemes" }, unseen("Phonemes: "), phonemes);

function renderDate(date) {
  const text = new Date(date).toLocaleDateString(undefined, { dateStyle: "medium" });
  return h("time", { class: "muted", datetime: date, title: new Date(date).toLocaleString() }, text);
}

function cardOf(take) {
  const { typed, date } = take;
  const remove = () => attempt("delete", async () => offerUndo(await removeTake(take)));
  const details = typed ? ["typed · ", typed.language] : [`${take.duration.toFixed(1)} s · `, take.speaker ?? take.source];
  return h(
    "li",
    { class: typed ? "take typed" : "take", "data-take": take.take },
    typed ? renderPhonemes(typed) : renderWaveform(take),
    h(
      "div",
      { class: "take-row" },
      !typed && playButton(`Play take ${take.take}`, () => request("GET", `takes/${take.take}/audio`)),
      h(
        "p",
        { title: take.source },
        h("strong", {}, `Take ${take.take}`),
        h("span", { class: "muted" }, details[0], h("bdi", {}, details[1])),
        date && renderDate(date),
      ),
      iconButton("move", `Move take ${take.take}`, () => attempt("move", () => askAndMove(take))),
      iconButton("delete", `Delete take ${take.take}`, (event) => whileBusy(event.currentTarget, remove)),
    ),
    h("div", { class: "take-findings" }),
  );
}

async function askAndMove(take) {
  const target = await pickWord(`Move take ${take.take} to which word?`, { except: wordHolding(take) });
  if (target) await move(take, target);
}

const wordHolding = ({ take }) => wordNamed(takeNumbered(take)?.word);

async function move(take, target) {
  const from = wordHolding(take);
  await change("PATCH", `takes/${take.take}`, { ...queryFor(target), digest: take.digest });
  // A word goes with its last take, so it is then named without its id. The library restores its settings.
  const moveBack = () => attempt("move", () => move(take, from.takes > 1 ? from : newWord(from.word, from.negative)));
  const actions = from ? [{ label: "Move it back", act: moveBack }] : [];
  notify("move", [`Moved take ${take.take} to `, quotedName(wordHolding(take) ?? target), "."], { actions });
  byId("word-name").focus({ preventScroll: true });
}
