// Keeps a click on what the user aimed at: changes wait while the pointer is on what they would move.

const TOUCH_MS = 3000; // a finger counts as pointing for this long after it has lifted
const REACTION_MS = 500; // a tap this soon after a shift was aimed before it

const waiting = new Map();
let point = null;
let lapse, lastClicked, lastShift;

const isPointedAt = (selector) => point !== null && document.elementFromPoint(point.x, point.y)?.closest(selector);

/** Do some work now, or as soon as the pointer has left the elements that the selector names. */
export function whenNotPointedAt(selector, work) {
  if (isPointedAt(selector)) return void waiting.set(work, selector);
  waiting.delete(work);
  work();
}

/** Note that a list's items have moved. A finger gives no warning of its coming, as a mouse does. */
export function noteShift(list) {
  lastShift = { list, time: performance.now() };
}

function moveTo(place) {
  clearTimeout(lapse);
  point = place;
  for (const [work, selector] of [...waiting]) whenNotPointedAt(selector, work);
}

function follow({ pointerType, clientX: x, clientY: y }) {
  if (pointerType !== "touch") return moveTo({ x, y });
  point = { x, y };
  clearTimeout(lapse);
  lapse = setTimeout(() => moveTo(null), TOUCH_MS);
}

/** A double-click is one click, except on a button that is marked as made for repeats. */
function refuseStrayClick(event) {
  const button = event.target.closest("button");
  const isRepeat = event.detail > 1 && !(button === lastClicked && button?.hasAttribute("data-repeats"));
  const isLate = lastShift?.list.contains(button) && performance.now() - lastShift.time < REACTION_MS;
  lastClicked = button;
  if (button && (isRepeat || (isLate && event.pointerType === "touch"))) {
    event.stopPropagation();
    event.preventDefault();
  }
}

export function watchPointer() {
  document.addEventListener("pointermove", follow);
  document.addEventListener("pointerdown", follow);
  document.documentElement.addEventListener("pointerleave", (event) => event.pointerType !== "touch" && moveTo(null));
  document.addEventListener("keydown", () => moveTo(null));
  document.addEventListener("drop", () => moveTo(null), { capture: true });
  document.addEventListener("click", refuseStrayClick, { capture: true });
}
