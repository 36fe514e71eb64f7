// The view "Commands": the commands file in force, and the words that it still lacks. The page never changes the file.

import { byId, counted, fill, h, icon, percent, problemNote, prose, quoted, syncChildren, whileBusy } from "./dom.js";
import { change, library, targetNamed, watch } from "./library.js";
import { announce, attempt } from "./notices.js";
import { recordWord } from "./words.js";

const MAX_RECORD_BUTTONS = 24;
const TEMPLATE_SYNTAX = /(\{[^{}]*\}|(?<!\\)[()[\]|;])/;
const ACTION_DESCRIPTIONS = { run: "runs a program", mqtt: "publishes to MQTT", post: "posts to a URL" };
const ACTION_NAMES = { run: "Program", mqtt: "MQTT message", post: "POST" };
// The cause of a failure names the program or the server, which the page must not show.
const STATUS_TEXTS = {
  pending: ["running…"],
  succeeded: ["done"],
  failed: ["failed", ". The server's terminal says why."],
  dropped: ["dropped", ", since an earlier action on its target was still running"],
  cooldown: ["skipped", ", since the command is within its cooldown"],
  "dry-run": ["skipped", ", since this is a dry run"],
  unknown: ["result unknown", ", since the connection closed"],
};

const formatAlternatives = (words) => words.map((word, index) => [index > 0 && " or ", quoted(word)]);

const STATE_TEXTS = {
  idle: () => [h("strong", {}, "Waiting."), " Say ", formatAlternatives(library.commands.wake), " to wake it."],
  awake: () => [h("strong", {}, "Awake."), " Say a command."],
  confirming: ({ pending }) => {
    const word = library.commands.commands.find(({ name, confirm }) => confirm && name === pending)?.confirm;
    return [h("strong", {}, "Confirm."), word && [" Say ", quoted(word), " to go on with ", quoted(pending), "."]];
  },
  asleep: () => [
    h("strong", {}, "Asleep."),
    library.commands.resume.length > 0 && [" Say ", formatAlternatives(library.commands.resume), "."],
  ],
};

/** Describe the listener after an event. */
export const describeState = (event) => [
  event.cancelled && ["Cancelled ", quoted(event.cancelled), ". "],
  STATE_TEXTS[event.state](event),
  event.mode !== "default" && [" The mode is ", quoted(event.mode), "."],
];

export const commandsAreReady = () => library.commands?.missing.length === 0;

function renderAction(item, kind, status) {
  const [label, explanation] = STATUS_TEXTS[status];
  item.dataset.status = status;
  return fill(item, `${ACTION_NAMES[kind]}: `, h("strong", {}, label), explanation);
}

/** The cards of one stream's commands. Each shows the results of its actions as they arrive. */
export class CommandCards {
  #pendingActions = new Map(); // { item, kind }, by action id

  createCard({ command, words, values, speaker, confidence, actions }) {
    const remark = [quoted(words.join(" ")), ` · ${percent(Math.min(confidence, 0.99))} sure`];
    const facts = [...Object.entries(values).map(([name, value]) => `${name}: ${value}`), speaker && `by ${speaker}`];
    remark.push(facts.filter(Boolean).map((fact) => [" · ", h("bdi", {}, fact)]));
    const items = actions.map(({ id, kind, status }) => {
      const item = renderAction(h("li"), kind, status);
      if (status === "pending") this.#pendingActions.set(id, { item, kind });
      return item;
    });
    const answer = h(
      "div",
      {},
      h("h3", {}, h("bdi", {}, command), " ", h("span", { class: "tag" }, "command")),
      h("p", { class: "muted" }, remark),
      items.length > 0 && h("ul", { class: "action-results" }, items),
    );
    return h("li", { class: "card utterance accepted command" }, h("div", { class: "answer" }, answer));
  }

  showResult({ id, status }) {
    const { item, kind } = this.#pendingActions.get(id);
    this.#pendingActions.delete(id);
    renderAction(item, kind, status);
    if (status !== "succeeded") announce(item.textContent);
  }

  /** Call this when the stream has closed, so that no action stays "running". */
  abandonPending() {
    for (const id of this.#pendingActions.keys()) this.showResult({ id, status: "unknown" });
  }
}

const isMissing = (text) => library.commands.missing.includes(text.trim());

const renderText = (text) => h("bdi", { class: isMissing(text) ? "missing" : "" }, text);

const renderAlternatives = (words) =>
  words.map((word, index) => [index > 0 && h("span", { class: "muted" }, " / "), renderText(word)]);

function renderTemplate(template) {
  const renderPiece = (piece, index) => {
    if (index % 2) return h("span", { class: piece.startsWith("{") ? "slot" : "syntax" }, piece);
    const [, before, text, after] = piece.match(/^(\s*)(.*?)(\s*)$/s);
    return [before, text && renderText(text), after];
  };
  return h("span", { dir: "auto" }, template.split(TEMPLATE_SYNTAX).map(renderPiece));
}

const renderRow = (name, sentence, effect) =>
  h("tr", {}, h("th", { scope: "row" }, name), h("td", {}, sentence), effect && h("td", { class: "muted" }, effect));

const describeActions = (actions) => actions.map((kind) => ACTION_DESCRIPTIONS[kind]);

const joinEffects = (...effects) =>
  effects
    .flat()
    .filter(Boolean)
    .map((effect, index) => [index > 0 && ", ", effect]);

function renderCommandRow({ name, say, modes, set_mode, confirm, actions }) {
  const effects = joinEffects(describeActions(actions), set_mode && h("span", {}, "switches to ", quoted(set_mode)));
  return renderRow(
    [h("bdi", {}, name), modes.map((mode) => [" ", h("span", { class: "tag" }, "in ", h("bdi", {}, mode))])],
    [say.map((part, index) => [index > 0 && " ", renderTemplate(part)]), confirm && [h("span", { class: "muted" }, ", and then "), renderText(confirm)]],
    effects.length ? effects : "is only reported",
  );
}

function renderRows({ wake, sleep, resume, awake_s, on_wake, on_refusal, commands }) {
  const wakeEffects = joinEffects(`keeps it awake for ${awake_s} s`, describeActions(on_wake));
  const unknown = h("span", { class: "muted" }, "anything that it does not understand");
  return [
    wake.length > 0 && renderRow(h("em", {}, "wake word"), renderAlternatives(wake), wakeEffects),
    sleep.length > 0 && renderRow(h("em", {}, "sleep"), renderAlternatives(sleep), "stops all commands"),
    resume.length > 0 && renderRow(h("em", {}, "resume"), renderAlternatives(resume), "ends its sleep"),
    commands.map(renderCommandRow),
    on_refusal.length > 0 && renderRow(h("em", {}, "refusal"), unknown, joinEffects(describeActions(on_refusal))),
  ];
}

const renderListRow = ({ name, words, range }) =>
  renderRow(h("bdi", {}, name), range ? `the numbers from ${range[0]} to ${range[1]}` : renderAlternatives(words));

function typeMissingWords(event) {
  event.preventDefault();
  const submit = async () => {
    const { added } = await change("POST", "commands/typed", { language: byId("missing-language").value.trim() });
    announce(`Typed ${counted(new Set(added.map(({ word }) => word)).size, "word")}.`);
    if (commandsAreReady()) byId("try-commands").focus();
  };
  return whileBusy(byId("type-all"), () => attempt("type missing", submit));
}

function renderRecordButton(word) {
  const onclick = () => attempt("new word", async () => recordWord(await targetNamed(word)));
  return h("button", { onclick }, icon("microphone"), h("span", {}, "Record ", quoted(word)));
}

function render() {
  const { commands } = library;
  byId("no-commands").hidden = Boolean(commands);
  byId("commands").hidden = !commands;
  fill(byId("commands-count"), commands?.missing.length > 0 && String(commands.missing.length));
  if (!commands) return;
  const { file, problem, missing, notes, lists, dry_run } = commands;
  fill(
    byId("commands-file"),
    "In force: ",
    h("strong", {}, h("bdi", {}, file)),
    dry_run && ", as a dry run",
    ". Edit that file to change it.",
  );
  fill(
    byId("commands-problem"),
    problem && problemNote(`The latest edit is not in force. ${problem}`),
    notes.map((note) => h("p", { class: "note" }, h("span", {}, prose(note)))),
  );
  byId("lacking").hidden = !missing.length;
  byId("commands-ready").hidden = missing.length > 0;
  byId("missing-language").defaultValue = commands.language ?? library.language;
  fill(byId("type-all-label"), missing.length > 1 ? `Type all ${missing.length}` : "Type it");
  syncChildren(byId("missing"), missing.slice(0, MAX_RECORD_BUTTONS), (index) => renderRecordButton(missing[index]));
  fill(byId("more-missing"), missing.length > MAX_RECORD_BUTTONS && `And ${missing.length - MAX_RECORD_BUTTONS} more.`);
  byId("lists").hidden = !lists.length;
  fill(byId("list-rows"), lists.map(renderListRow));
  byId("template-legend").hidden = !commands.commands.some(({ say }) => TEMPLATE_SYNTAX.test(say.join(" ")));
  fill(byId("command-rows"), renderRows(commands));
}

export function setUpCommands() {
  byId("type-missing").onsubmit = typeMissingWords;
  watch(render);
  return {};
}
