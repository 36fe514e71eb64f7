// Enrolling files and folders, one file after another, with a result for each.

import { asProblem, Problem, request } from "./api.js";
import { counted, fill, h, prose } from "./dom.js";
import { change, enroll, enrollTyped, newWord, queryFor, quotedName, refresh, wordNamed, wordOf } from "./library.js";
import { announce, attempt, isShown, notify, withdraw } from "./notices.js";
import { presentOrPicked } from "./picker.js";
import { whenNotPointedAt } from "./pointer.js";
import { newQueue } from "./queue.js";

const SUCCESS_MS = 8000;

/** For each kind of refusal, the labels of the ways to enroll the sound after all, with their options. */
export const CUTS = {
  "several-words": { "Split it": { split: true }, "It is one phrase": { whole: true } },
  "too-long": { "Split it": { split: true } },
};

const inTurn = newQueue();
let batch = null;
let stalled = []; // the jobs that failed through no fault of their files

export const isUploading = () => batch?.waiting > 0;

/** The results of the files that have come since the queue was last empty. */
class Batch {
  waiting = 0;
  #files = 0;
  #takes = 0;
  #notAdded = 0;
  #summary = h("summary");
  #list = h("ul", { class: "results" });
  #details = h("details", {}, this.#summary, this.#list);

  /** Add a file's row, and return the function that gives it its result. */
  expect(name) {
    const outcome = h("span", {}, "waiting");
    this.#list.append(h("li", {}, h("bdi", {}, name), ": ", outcome));
    this.#files += 1;
    this.waiting += 1;
    this.#show();
    return (takes, ...text) => {
      fill(outcome, text);
      this.waiting -= 1;
      this.#takes += takes;
      this.#notAdded += takes === 0;
      this.#show();
      if (!this.waiting) this.#finish();
    };
  }

  #show() {
    const rest = this.#notAdded ? ` Not added: ${this.#notAdded} of ${counted(this.#files, "file")}.` : "";
    const progress = `Adding file ${this.#files - this.waiting + 1} of ${this.#files}…`;
    fill(this.#summary, this.waiting ? progress : `Added ${counted(this.#takes, "take")}.${rest}`);
    if (!this.#details.isConnected) notify("uploads", this.#details, { lasting: true });
  }

  #finish() {
    announce(this.#summary.textContent);
    const leave = () => batch === this && !this.waiting && !this.#details.open && withdraw("uploads");
    if (!this.#notAdded) setTimeout(() => whenNotPointedAt("#notices", leave), SUCCESS_MS);
  }
}

function currentBatch() {
  if (!isUploading()) batch = new Batch();
  return batch;
}

/** Enroll files as takes of one word. */
export const addFiles = (target, files) => run(files.map((file) => ({ target, file, name: file.name })));

/**
 * Enroll a folder by its own labels: a manifest, a folder for each word, or a pattern in its files' names.
 * A folder with none of those is one word: `fallbackTarget` if that is given, else the word with the folder's name.
 */
export async function addFolder({ name, files }, fallbackTarget) {
  const paths = [...files.keys()];
  const manifest = files.get(paths.find((path) => path.toLowerCase() === "manifest.csv"));
  const labels = await request("POST", "labels", {}, { name, paths, manifest: manifest && (await base64Of(manifest)) });
  const isUnlabelled = !manifest && labels.every(({ path, word }) => word === name && !path.includes("/"));
  if (fallbackTarget && isUnlabelled) return addFiles(fallbackTarget, [...files.values()]);
  const targets = new Map();
  const jobs = labels.map(({ path, typed, word, negative, speaker, sensitivity, exported, date }) => {
    if (!targets.has(word)) targets.set(word, wordNamed(word) ?? newWord(word, negative));
    if (typed) {
      const fields = { ...typed, negative, exported, date };
      return { target: targets.get(word), fields, name: `${name}: typed ${typed.text}`, sensitivity };
    }
    const options = { negative, speaker, exported, date };
    return { target: targets.get(word), file: files.get(path), name: `${name}/${path}`, options, sensitivity };
  });
  const done = run(jobs);
  const labelled = new Set(labels.map(({ path }) => path));
  for (const path of paths.filter((each) => !labelled.has(each) && files.get(each) !== manifest)) {
    currentBatch().expect(`${name}/${path}`)(0, "left out, as it is not a labelled recording");
  }
  await done;
}

const base64Of = (file) =>
  new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result.split(",")[1] ?? "");
    reader.onerror = () => reject(new Problem(`${file.name} cannot be read. Check its permissions.`));
    reader.readAsDataURL(file);
  });

async function run(jobs) {
  const results = jobs.map((job) => currentBatch().expect(job.name));
  await Promise.all(jobs.map((job, index) => inTurn(() => send(job, results[index]))));
  await refresh();
}

async function send(job, finish) {
  const { target, file, fields, name, options, sensitivity } = job; // a typed take has `fields` and no file
  try {
    if (!file && !fields) throw new Problem(`${name} is in the manifest, but not in the folder.`);
    const { added } = await (fields ? enrollTyped(target, fields) : enroll(target, file, options));
    if (typeof sensitivity === "number" && wordOf(target)?.sensitivity === null) {
      await change("PATCH", "words", queryFor(target), { sensitivity });
    }
    withdraw(subjectOf(job));
    finish(added.length, added.length ? counted(added.length, "take") : "already a take", " of ", quotedName(target));
  } catch (error) {
    const problem = asProblem(error);
    finish(0, prose(problem.inHindsight));
    if (problem.isPassing) offerRetry(job, problem);
    else explain(job, problem);
  }
}

function offerRetry(job, problem) {
  stalled = isShown("stalled") ? [...stalled, job] : [job];
  const which = stalled.length > 1 ? `${stalled.length} files were` : `${job.name} was`;
  const actions = [{ label: "Try again", act: () => run(stalled) }];
  notify("stalled", [`${which} not added. `, prose(problem.inHindsight)], {
    kind: problem.kind,
    actions,
    lasting: true,
  });
}

function explain(job, { message, kind }) {
  const { target, file, name, options = {} } = job;
  const again = (cut) =>
    attempt("drop", async () => {
      const chosen = await presentOrPicked(target);
      if (chosen) await run([{ ...job, target: chosen, options: { ...options, ...cut } }]);
    });
  const cuts = options.split || options.whole ? {} : (CUTS[kind] ?? {});
  const ways = kind === "not-found" ? { "Choose a word": {} } : cuts;
  const actions = Object.entries(ways).map(([label, cut]) => ({ label, act: () => again(cut) }));
  const text = [file && !message.includes(file.name) && `${name}: `, prose(message)];
  notify(subjectOf(job), text, { kind, actions, lasting: true });
}

/** The same file, sent again, settles the notice about it. */
const subjectOf = ({ name, file }) => `file ${name} ${file?.size}`;
