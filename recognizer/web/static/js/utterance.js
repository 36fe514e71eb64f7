// One thing that was heard: the answer, the runners-up, the alignment picture, and one-click corrections.

import { asProblem, Problem } from "./api.js";
import { fill, h, icon, percent, problemNote, prose, whileBusy } from "./dom.js";
import * as store from "./library.js";
import { announce, attempt } from "./notices.js";
import { pickWord } from "./picker.js";
import { playButton } from "./player.js";
import { CUTS } from "./uploads.js";

const SHOWN_CANDIDATES = 4;
const LONG_NAME = 40;

/** Give a match's candidates their targets, and the digests of their takes, as the library now has them. */
export async function candidatesOf(match) {
  if (match.candidates.some(({ word, take }) => store.takeNumbered(take)?.word !== word)) await store.refresh();
  return match.candidates.map((candidate) => {
    const take = store.takeNumbered(candidate.take);
    const target = store.wordNamed(take?.word) ??
      store.wordNamed(candidate.word) ?? { word: candidate.word, id: "gone" };
    return { ...candidate, target, digest: take?.digest };
  });
}

/** `file` is the sound that was heard. From a stream, it begins at the match's `audio_start`. */
export async function utteranceCard({ audio, audio_start: offset = 0, ...heard }, file) {
  const candidates = (await candidatesOf(heard)).slice(0, SHOWN_CANDIDATES);
  const match = { ...heard, candidates, start: Math.max(0, heard.start - offset), end: heard.end - offset };
  const name = match.word === null ? "Refused" : store.nameLabel(candidates[0].target);
  const verdict = match.word === null ? prose(match.reason) : `${percent(Math.min(match.confidence, 0.99))} sure`;
  return h(
    "li",
    { class: `card utterance ${match.word === null ? "refused" : "accepted"}` },
    h(
      "div",
      { class: "answer" },
      playButton("Play what was heard", () => file),
      h(
        "div",
        {},
        h("h3", { class: match.word?.length > LONG_NAME ? "long" : "" }, name),
        h("p", { class: "muted" }, verdict, match.file && [" · ", h("bdi", {}, match.file)]),
      ),
    ),
    ranking(candidates),
    corrections(match, file),
    match.nearest !== null && alignment(match, file),
  );
}

function ranking(candidates) {
  const shown = candidates.filter(({ distance }) => distance !== null);
  const rows = shown.map(({ target, distance }) => {
    const bar = h("span", { class: "bar" });
    bar.style.setProperty("--share", distance / (shown.at(-1).distance || 1));
    return h("tr", {}, h("th", { scope: "row" }, store.nameLabel(target)), h("td", {}, bar, distance.toFixed(2)));
  });
  const caption = h("caption", { class: "muted" }, "Nearest words, by distance");
  return rows.length > 1 && h("table", { class: "candidates" }, caption, h("tbody", {}, rows));
}

function corrections(match, file) {
  const row = h("div", { class: "corrections", role: "group", "aria-label": "Correct this answer" });
  const choice = (label, act) =>
    h("button", { onclick: (event) => whileBusy(event.currentTarget, () => attempt(row, act)) }, label);

  // A stream's word is cut out of its surroundings. A file may be one phrase, so there the user decides.
  const span = { start: match.start, end: match.end };
  const cutsByKind = {
    ...CUTS,
    "extra-speech": { [`Only ${span.start.toFixed(1)} to ${span.end.toFixed(1)} s`]: span, "The whole file": {} },
  };

  function offerCuts(target, options, { message, kind }) {
    const retained = kind === "extra-speech" ? {} : options;
    const cuts = Object.entries(cutsByKind[kind]);
    const question = h("span", { tabindex: -1 }, message);
    fill(
      row,
      question,
      cuts.map(([label, cut]) => choice(label, () => correct(target, { ...retained, ...cut }))),
      choice("Cancel", () => offer().querySelector("button").focus()),
    );
    question.focus();
  }

  async function correct(target, options = { ...span, cut: !match.file }) {
    if (!target) return;
    let added;
    try {
      ({ added } = await store.enroll(target, file, options));
    } catch (problem) {
      if (!(problem.kind in cutsByKind) || options.split || options.whole) throw problem;
      return offerCuts(target, options, problem);
    }
    await store.refresh();
    const takes = store.withDigests(added);
    const takeBack = async () => {
      await store.removeTakes(takes);
      announce("Took the correction back.");
      offer().querySelector("button").focus();
    };
    const role = target.negative ? "a sound to refuse, under " : "a take of ";
    const outcome = h(
      "p",
      { tabindex: -1 },
      takes.length ? "Added as " : "It is already ",
      role,
      store.quotedName(target),
      ".",
    );
    row.style.minHeight = `${row.offsetHeight}px`; // the cards below stay put
    fill(row, icon("tick"), outcome, takes.length > 0 && choice("Undo", takeBack));
    outcome.focus();
  }

  function offer() {
    const others = match.word === null ? match.candidates : match.candidates.slice(1);
    return fill(
      row,
      h("span", { class: "muted" }, match.word === null ? "It was" : "Wrong? It was"),
      others.map(({ target }) => choice(store.nameLabel(target), () => correct(target))),
      choice("Another…", async () => correct(await pickWord("Which word was it?"))),
      choice("None of my words", async () => correct(await store.negativeNear(match.candidates[0]?.target))),
    );
  }

  return offer();
}

function alignment(match, file) {
  const figure = h("div", { class: "alignment" });
  const draw = async () => {
    if (!details.open || figure.querySelector("img")) return;
    fill(figure, h("p", { class: "muted" }, "Drawing…"));
    try {
      const src = URL.createObjectURL(await store.upload("explain", file, { match: JSON.stringify(toDraw(match)) }));
      const alt = "How the sound aligns in time with the nearest take of the two nearest words.";
      fill(figure, h("img", { src, alt, onload: () => URL.revokeObjectURL(src) }));
    } catch (error) {
      const problem = asProblem(error);
      const message = problem.inHindsight;
      fill(figure, problemNote(message, problem.isPassing && h("button", { onclick: draw }, "Try again")));
    }
  };
  const details = h("details", { ontoggle: draw }, h("summary", {}, "Alignment"), figure);
  return details;
}

/** The decision as it was made, with its words under their present names. */
function toDraw(match) {
  const candidates = match.candidates.slice(0, 2).map(({ target, distance, take, digest }) => {
    if (store.takeNumbered(take)?.digest !== digest) {
      throw new Problem(`This answer rests on take ${take}, which is no longer in the library.`);
    }
    return { word: store.nameOf(target), distance, take };
  });
  return { ...match, candidates };
}
