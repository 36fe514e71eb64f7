// The view "Compare": rank constraints on the library's own takes, and apply the winner.

import { Problem, request } from "./api.js";
import { byId, counted, fill, h, percent, quoted, whileBusy } from "./dom.js";
import { change, library, refresh, spokenWords, watch } from "./library.js";
import { announce, attempt } from "./notices.js";

function nameOf({ classic, rule, window, radius }) {
  const windowName = radius == null ? window.replace("none", "no window") : `${window} ${radius}`;
  return `${classic ? "classic " : ""}${rule}, ${windowName}`;
}

let modeInUse; // the checkbox follows the library when its mode changes

const isInUse = (score) => nameOf(score) === nameOf(library.settings);

function rowOf(score, rank) {
  const verdict = rank === 0 ? "best" : score.differs ? "worse" : "no different";
  return h(
    "tr",
    { class: rank === 0 ? "best" : "" },
    h("th", { scope: "row" }, `${nameOf(score)} `, isInUse(score) && h("span", { class: "tag" }, "in use")),
    h("td", { class: "number" }, percent(score.accuracy, 1)),
    h("td", { class: "number detail" }, `${percent(score.low)} to ${percent(score.high)}`),
    h("td", { class: "number detail" }, percent(score.cells)),
    h("td", { class: "number detail" }, percent(score.no_path_pairs / score.pairs)),
    h("td", {}, verdict),
  );
}

/** Return the suggested `max_distance`, unless the library already has this constraint and a limit. */
function getNewLimit(score) {
  return isInUse(score) && library.settings.max_distance != null ? null : score.suggested_max_distance;
}

function verdictOn(scores) {
  const [best] = scores;
  const figure = `${percent(best.accuracy, 1)} of ${counted(best.queries, "take")} right`;
  const distance = getNewLimit(best);
  const limit = distance && ` Applying it sets the maximum distance, which listening needs, to ${distance}.`;
  if (isInUse(best)) return [h("strong", {}, "The constraint in use is the best"), `, with ${figure}.`, limit];
  const chance = scores.find(isInUse)?.differs === false && " Its lead over the one in use may be chance.";
  return [h("strong", {}, `${nameOf(best)} wins`), `, with ${figure}.`, chance, limit];
}

function leftOut({ negatives, lone, unusable }) {
  const line = (why, items) =>
    items.length > 0 &&
    h(
      "li",
      {},
      why,
      items.map((item, k) => [k > 0 && ", ", item]),
      ".",
    );
  return [
    line("Left out as sounds to refuse: ", negatives.map(quoted)),
    line("Not asked, having no second take to meet: ", lone.map(quoted)),
    line(
      "Left out as unusable: ",
      unusable.map((take) => h("bdi", {}, take)),
    ),
  ];
}

/** The server offers its latest comparison only while that fits the takes, and includes the constraint in use. */
function render() {
  const { comparison } = library;
  byId("comparison").hidden = spokenWords().filter(({ takes }) => takes > 1).length < 2;
  byId("nothing-to-compare").hidden = !byId("comparison").hidden;
  if (modeInUse !== library.settings.classic) byId("classic").checked = modeInUse = library.settings.classic;
  fill(byId("in-use"), nameOf(library.settings));
  byId("outdated").hidden = Boolean(comparison) || (byId("ranking").hidden && byId("outdated").hidden);
  byId("ranking").hidden = !comparison;
  if (!comparison) return;
  fill(byId("verdict"), verdictOn(comparison.scores));
  fill(byId("scores"), comparison.scores.map(rowOf));
  fill(byId("left-out"), leftOut(comparison.left_out));
  byId("apply").hidden = isInUse(comparison.scores[0]) && !getNewLimit(comparison.scores[0]);
}

async function compare() {
  announce("Comparing…");
  await request("POST", "comparison", { classic: byId("classic").checked });
  await refresh();
  if (!library.comparison) throw new Problem("The library changed during the comparison. Compare again.");
  byId("verdict").focus();
}

async function apply() {
  const [best] = library.comparison.scores;
  const { classic, rule, window, radius } = best;
  await change("PATCH", "settings", {}, { classic, rule, window, radius, max_distance: getNewLimit(best) });
  byId("verdict").focus();
}

export function setUpComparing() {
  byId("compare").onclick = () => whileBusy(byId("compare"), () => attempt("compare", compare));
  byId("apply").onclick = () => whileBusy(byId("apply"), () => attempt("compare", apply));
  watch(render);
  return {};
}
