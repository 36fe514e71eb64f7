// Starts the page, and shows the view that the address names.

import { setUpCommands } from "./commands.js";
import { setUpComparing } from "./comparing.js";
import { byId, counted, fill, focusView, h, icon } from "./dom.js";
import { watchDrops } from "./drops.js";
import { keepFresh, library, refresh, spokenWords, watch } from "./library.js";
import { withdrawAll } from "./notices.js";
import { watchPointer } from "./pointer.js";
import { hasHeldTakes } from "./recorder.js";
import { setUpReview } from "./review.js";
import { setUpTrying, tryDrop } from "./trying.js";
import { isUploading } from "./uploads.js";
import { setUpWords } from "./words.js";

const views = {
  words: setUpWords(),
  try: setUpTrying(),
  review: setUpReview(),
  commands: setUpCommands(),
  compare: setUpComparing(),
};

const viewName = () => Object.keys(views).find((name) => location.hash === `#${name}`) ?? "words";

function showView() {
  for (const [name, view] of Object.entries(views)) {
    const [link, isShown] = [document.querySelector(`nav a[href="#${name}"]`), name === viewName()];
    link.ariaCurrent = isShown ? "page" : null;
    byId(`${name}-view`).hidden = !isShown;
    if (isShown) document.title = `${link.firstChild.textContent} · recognizer`;
    (isShown ? view.enter : view.leave)?.(); // the microphone is never on out of sight
  }
}

for (const button of document.querySelectorAll("[data-icon]")) button.prepend(icon(button.dataset.icon));

window.addEventListener("hashchange", () => {
  if (!byId(`${viewName()}-view`).hidden) return;
  withdrawAll();
  showView();
  focusView();
});
window.addEventListener("beforeunload", (event) => (isUploading() || hasHeldTakes()) && event.preventDefault());
watchPointer();
watchDrops((element) => views[viewName()].handlerAt?.(element) ?? tryDrop);

watch(() => {
  const counts = `${counted(spokenWords().length, "word")}, ${counted(library.takes.length, "take")}`;
  fill(byId("summary"), library.name && h("span", {}, h("bdi", {}, library.name), " · "), counts);
});

await refresh();
showView();
if (!library.words.length) byId("new-name").focus();
keepFresh();
