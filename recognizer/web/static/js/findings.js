// What `check` finds: kept in step with the library, and worded for the place where it is shown.

import { request } from "./api.js";
import { h, icon, iconButton, prose, quoted, remembered } from "./dom.js";
import { ENOUGH_TAKES, library, takeNumbered, wordNamed, wordOf } from "./library.js";
import { newQueue } from "./queue.js";

// Checking compares every take with every other. Past this many, the whole library is checked only on request.
export const MAX_TAKES = 300;

// The server's own words for these send the reader to the shell, or repeat what is beside them.
const WORDING = {
  mislabelled: ({ other }) => ["Sounds like ", quoted(other), ". Play it, and move it if it is that word."],
  alike: ({ word, other, remedy }) => [quoted(word), " and ", quoted(other), ` sound too alike. ${remedy}`],
  "few-takes": ({ remedy }) => `Too few takes. ${remedy}`,
  stray: () => "Unlike the other takes. Play it, and delete it if it is some other sound.",
  unusable: () => "Cannot be used: it is damaged, or holds no single word. Delete it, and record another.",
  clipped: ({ remedy }) => `Clipped. ${remedy}`,
  noisy: ({ remedy }) => `Noisy. ${remedy}`,
  "cut-off": ({ remedy }) => `Cut off. ${remedy}`,
};

const dismissed = remembered(localStorage, "dismissed warnings", []);
let latest = { basis: "", word: undefined }; // `word` is undefined if all were checked
let records = []; // the latest findings on each word, with the ids of the words and the digest of the take
const inTurn = newQueue();
let wanted; // the word that was opened last

const basis = () => JSON.stringify([library.takes, library.words, library.settings]);

const keyOf = ({ kind, take }) => `${kind} ${takeNumbered(take)?.digest}`;

const concernsWord = (finding, word) => finding.word === word || (finding.kind === "alike" && finding.other === word);

const createRecord = (finding) => ({
  finding,
  wordId: wordNamed(finding.word)?.id,
  otherId: wordNamed(finding.other)?.id,
  digest: takeNumbered(finding.take)?.digest,
});

/** Return a record's finding under the current names, or null if its word or take has gone or moved. */
function resolveRecord({ finding, wordId, otherId, digest }) {
  const [word, other] = [wordId, otherId].map((id) => wordOf({ id })?.word ?? null);
  const take = takeNumbered(finding.take);
  const hasTake = finding.take === null || (take?.digest === digest && take?.word === word);
  return word && hasTake && (other || !finding.other) ? { ...finding, word, other } : null;
}

let resolved = {}; // cached, since every row of the list asks

function about(word) {
  if (resolved.records !== records || resolved.takes !== library.takes) {
    resolved = { records, takes: library.takes, findings: records.map(resolveRecord).filter(Boolean) };
  }
  return resolved.findings.filter((finding) => concernsWord(finding, word));
}

const isDismissed = (finding) => finding.take !== null && dismissed.get().includes(keyOf(finding));

/** The next check takes a moment, and until then the last one must not contradict the count on show. */
const isOutgrown = ({ kind, word }) => kind === "few-takes" && wordNamed(word)?.takes >= ENOUGH_TAKES;

export const findingsAbout = (word) => about(word).filter((finding) => !isDismissed(finding) && !isOutgrown(finding));

export const dismissedAbout = (word) => about(word).filter(isDismissed);

export const dismiss = (finding) => dismissed.set([...dismissed.get(), keyOf(finding)]);

export function restoreDismissed(word) {
  const keys = dismissedAbout(word).map(keyOf);
  dismissed.set(dismissed.get().filter((key) => !keys.includes(key)));
}

export const onlyOneIsChecked = () =>
  library.takes.length > MAX_TAKES && (latest.word !== undefined || latest.basis !== basis());

/** Check again if that could give another answer, and say whether there is one. */
export function recheck(word) {
  wanted = word;
  return inTurn(() => {
    if (library.takes.length <= MAX_TAKES) return check();
    return library.words.some((known) => known.word === wanted) && check(wanted);
  });
}

export const checkAll = () => inTurn(() => check());

async function check(word) {
  const asked = basis();
  if (asked === latest.basis && [undefined, word].includes(latest.word)) return false;
  const findings = await request("GET", "check", { word });
  // A check of one word replaces only the findings on that word.
  const isRetained = (finding) => word !== undefined && finding && !concernsWord(finding, word);
  records = [...records.filter((record) => isRetained(resolveRecord(record))), ...findings.map(createRecord)];
  latest = { basis: asked, word };
  return true;
}

/** `onDismiss` is for a finding about one take. */
export function findingNote(finding, onDismiss) {
  const text = WORDING[finding.kind]?.(finding) ?? prose(`${finding.message} ${finding.remedy}`);
  const close = onDismiss && iconButton("close", `Dismiss this warning on take ${finding.take}`, onDismiss);
  return h("p", { class: `note ${finding.kind}` }, icon("warning"), h("span", {}, text), close);
}
