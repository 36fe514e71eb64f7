// The page's copy of the library. It is read again every few seconds, since the shell may change it too.
//
// An action holds a *target*, { id, word, negative }. The server finds the word by the id, whatever it is called by
// then. The target of a new word has no id until its first take is stored.

import { offline, Problem, request } from "./api.js";
import { h } from "./dom.js";
import { report, withdraw, withdrawAll } from "./notices.js";
import { newQueue } from "./queue.js";

export const ENOUGH_TAKES = 3;

const POLL_MS = 2000;
const SLOW_MS = 5000; // a suspended server accepts a request, and never answers
const GIVE_UP_MS = 30_000;

export const library = { name: "", settings: {}, words: [], takes: [], deletions: [], review: { utterances: [] } };

const watchers = [];
const inTurn = newQueue(); // so that an old answer never replaces a newer one
let shown = "";

/** Call a function after each change, and when the server answers again after a failure. */
export const watch = (watcher) => watchers.push(watcher);

export const wordNamed = (name) => library.words.find(({ word }) => word === name);

export const wordOf = (target) => library.words.find(({ id }) => id === target.id);

export const takeNumbered = (number) => library.takes.find(({ take }) => take === number);

export const spokenWords = () => library.words.filter(({ negative }) => !negative);

export const hasGone = (target) => target.id !== undefined && !wordOf(target);

export const queryFor = ({ id, word }) => ({ word, word_id: id });

export const newWord = (word, negative = false) => ({ word, negative, takes: 0, typed: 0, sensitivity: null });

/** Give the target for a name that was typed. Only the server knows which spellings are one word. */
export async function targetNamed(name, negative = false) {
  const [known] = await request("GET", "words", { word: name });
  if (known && !wordNamed(known.word)) await refresh();
  return wordNamed(known?.word) ?? newWord(name.normalize().trim(), negative);
}

/** Sounds to refuse are grouped by the word that they come near, so that each group's takes are alike. */
export async function negativeNear(target) {
  const name = `not ${[...(target ? nameOf(target) : "a word")].slice(0, 180).join("")}`;
  const found = await targetNamed(name, true);
  return found.negative ? found : targetNamed(`${name} (refused)`, true); // "now" and "not now" may both be words
}

export const nameOf = (target) => (wordOf(target) ?? target).word;

/** A word's name, as an element that follows a rename. */
export const nameLabel = (target) => h("bdi", target.id ? { "data-word-id": target.id } : {}, nameOf(target));

export const quotedName = (target) => ["“", nameLabel(target), "”"];

function followRenames() {
  for (const label of document.querySelectorAll("[data-word-id]")) {
    const name = wordOf({ id: label.dataset.wordId })?.word;
    if (name && name !== label.textContent) label.textContent = name;
  }
}

export const refresh = () => inTurn(read);

async function read() {
  const fail = (problem) => {
    shown = "";
    report("connection", problem);
  };
  const slow = setTimeout(() => fail(offline()), SLOW_MS);
  const fresh = await request("GET", "library", {}, undefined, AbortSignal.timeout(GIVE_UP_MS)).catch(fail);
  clearTimeout(slow);
  if (!fresh) return;
  withdraw("connection");
  if (JSON.stringify(fresh) === shown) return;
  shown = JSON.stringify(fresh);
  Object.assign(library, fresh);
  followRenames();
  for (const watcher of watchers) watcher();
}

export function keepFresh() {
  setTimeout(async () => {
    if (!document.hidden) await refresh().catch(reportError);
    keepFresh();
  }, POLL_MS);
}

/** Send a request that changes the library, and show the outcome before returning the answer. */
export async function change(...parts) {
  try {
    const answer = await request(...parts);
    withdrawAll("storage");
    return answer;
  } finally {
    await refresh();
  }
}

/** Send an audio file. One that is too large is refused here: browsers hide an answer that interrupts an upload. */
export async function upload(path, file, query = {}) {
  if (file.size > library.max_upload_bytes) {
    throw new Problem(`${file.name} is larger than ${library.max_upload_bytes / 1e6} MB. Cut it shorter.`);
  }
  const bytes = await file.arrayBuffer().catch(() => {
    throw new Problem(`${file.name} cannot be read. It may have been moved or changed.`);
  });
  return request("POST", path, { name: file.name, ...query }, new Blob([bytes]));
}

/** Store a take. `options` are the further parameters of POST /api/takes. The caller refreshes the page. */
export async function enroll(target, file, options = {}) {
  return adoptWord(target, await upload("takes", file, { ...queryFor(target), negative: target.negative, ...options }));
}

/** Store a typed take. `fields` are the body of POST /api/typed. The caller refreshes the page. */
export async function enrollTyped(target, fields) {
  return adoptWord(target, await request("POST", "typed", queryFor(target), { negative: target.negative, ...fields }));
}

/** Give the target of a new word its id, from the response that stored its first take. */
async function adoptWord(target, answer) {
  withdrawAll("storage");
  if (!target.id) {
    await refresh();
    target.id = wordNamed(takeNumbered([...answer.added, ...answer.repeated][0].take)?.word)?.id;
  }
  return answer;
}

export const removeTake = ({ take, digest }) => change("DELETE", `takes/${take}`, { digest });

/** Delete takes, passing over those that are gone already. */
export async function removeTakes(takes) {
  for (const take of takes) await removeTake(take).catch(ignoreNotFound);
}

export function ignoreNotFound(problem) {
  if (problem.kind !== "not-found") throw problem;
}

/** Return the library's own records of these takes, whose digests keep a later request from hitting another sound. */
export const withDigests = (takes) => takes.map((take) => takeNumbered(take.take) ?? take);
