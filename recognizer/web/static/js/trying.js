// The view "Try it": live listening, files, and the sensitivity.

import { asProblem, wavOf } from "./api.js";
import { CommandCards, commandsAreReady, describeState } from "./commands.js";
import { Console } from "./console.js";
import { byId, counted, fill, h, problemNote } from "./dom.js";
import { allFiles, chooseWith } from "./drops.js";
import { change, library, quotedName, spokenWords, upload, watch } from "./library.js";
import { announce } from "./notices.js";
import { noteShift, whenNotPointedAt } from "./pointer.js";
import { newQueue } from "./queue.js";
import { setUpSlider } from "./sensitivity.js";
import { utteranceCard } from "./utterance.js";
import { enrollDrop } from "./words.js";

const MAX_LIVE_CARDS = 50; // each holds its sound. The cards of files all stay.

const inTurn = newQueue();
let waiting = []; // cards that would push the list from under the pointer
let listener;
let isCommandStream = false;

function show(card, { live }) {
  card.classList.toggle("heard", live);
  waiting = [...waiting, card].filter(
    (each, index, all) => !each.matches(".heard") || all.length - index <= MAX_LIVE_CARDS,
  );
  // Files are dropped on the list, so for them only its buttons hold it still.
  whenNotPointedAt(live ? "#utterances" : ".corrections", release);
  renderCounts();
}

function release() {
  const list = byId("utterances");
  if (list.children.length) noteShift(list);
  list.prepend(...waiting.splice(0).reverse());
  for (const card of [...list.querySelectorAll(".heard")].slice(MAX_LIVE_CARDS)) card.remove();
  renderCounts();
}

function renderCounts() {
  byId("waiting").hidden = !waiting.length;
  fill(byId("waiting"), `Show ${counted(waiting.length, "new result")}`);
  byId("nothing-heard").hidden = byId("utterances").children.length > 0;
  byId("clear").hidden = !byId("nothing-heard").hidden;
}

async function showMatch(match, file) {
  show(await utteranceCard(match, file), { live: !match.file });
  announce(match.word ?? `Refused. ${match.reason}`);
}

async function tryFile(file) {
  try {
    await showMatch(await upload("recognize", file), file);
  } catch (error) {
    const problem = asProblem(error);
    const message = problem.message.includes(file.name) ? problem.message : `${file.name}: ${problem.inHindsight}`;
    const again = () => inTurn(() => tryFile(file).then(() => card.remove()));
    const card = h(
      "li",
      { class: "failed" },
      problemNote(message, problem.isPassing && h("button", { onclick: again }, "Try again")),
    );
    show(card, { live: false });
    announce(message);
  }
}

/** Recognize files. With no words to compare them with, they can only be meant as takes. */
export function tryDrop(drop) {
  if (!spokenWords().length) return enrollDrop(drop);
  location.hash = "#try";
  return Promise.all(allFiles(drop).map((file) => inTurn(() => tryFile(file))));
}

function listen() {
  const commands = commandsAreReady() && byId("use-commands").checked;
  let shownState = null;
  const cards = new CommandCards();
  isCommandStream = commands;
  const onEvent = async (event, isLive) => {
    if (event.event === "action") cards.showResult(event);
    if (event.event === "match") await showMatch(event, wavOf(event.audio));
    if (event.event === "command") {
      show(cards.createCard(event), { live: true });
      announce(`Command ${event.command}`);
    }
    const state = JSON.stringify([event.state, event.mode, event.pending]);
    if (!isLive() || (event.event !== "ready" && (!event.state || state === shownState))) return;
    shownState = state;
    listener.say(event.state ? describeState(event) : [h("strong", {}, "Listening."), " Say one of your words."]);
  };
  const stream = listener.stream("listen", { refused: true, audio: true, commands }, onEvent);
  return stream.finally(() => cards.abandonPending());
}

function render() {
  const own = spokenWords().filter(({ sensitivity }) => sensitivity !== null);
  const listed = own.map((word, index) => [index > 0 && ", ", quotedName(word), ` (${word.sensitivity.toFixed(2)})`]);
  byId("own-sensitivities").hidden = !own.length;
  fill(byId("own-sensitivities"), "It does not apply to the words that have their own: ", listed, ".");
  byId("trial").hidden = !spokenWords().length;
  byId("nothing-to-try").hidden = !byId("trial").hidden;
  if (byId("trial").hidden || (isCommandStream && !commandsAreReady())) listener.stop();
  byId("commands-option").hidden = !commandsAreReady();
  byId("commands-wait").hidden = !library.commands || commandsAreReady();
  fill(byId("commands-effect"), library.commands?.dry_run ? "(a dry run: nothing is done)" : "(their actions run)");
}

export function setUpTrying() {
  const hint = "Listen and say one of your words, or drop audio files here.";
  listener = new Console(byId("listener"), { label: "Listen", hint, start: listen });
  const saver = () => (sensitivity) => change("PATCH", "settings", {}, { sensitivity });
  watch(setUpSlider(byId("tuning"), () => library.settings.sensitivity, saver));
  watch(render);
  chooseWith(byId("try-files"), () => tryDrop);
  byId("use-commands").onchange = () => listener.stop();
  byId("waiting").onclick = release;
  byId("clear").onclick = () => {
    fill(byId("utterances"));
    release();
    byId("listen").focus();
  };
  return { leave: () => listener.stop() };
}
