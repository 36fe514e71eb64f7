// What the page tells the user outside any one view. Each notice has a subject, and goes when that is settled.

import { asProblem } from "./api.js";
import { byId, focusView, h, icon, iconButton, prose } from "./dom.js";

const ANNOUNCEMENT_MS = 10_000;

const notices = new Map();

/** Tell screen readers. */
export function announce(...text) {
  const line = byId("announcements").appendChild(h("p", {}, text));
  setTimeout(() => line.remove(), ANNOUNCEMENT_MS);
}

/**
 * Show a notice, in place of any earlier one on its subject.
 * `kind` marks a problem. Each of `actions`, { label, act }, becomes a button. A `lasting` one outlives its view.
 */
export function notify(subject, content, { kind, actions = [], lasting = false } = {}) {
  const button = ({ label, act }) => h("button", { onclick: () => (withdraw(subject), act()) }, label);
  const element = h(
    "div",
    { class: kind ? "notice problem" : "notice", role: kind ? "alert" : "group" },
    kind && icon("warning"),
    h("div", { class: "message" }, content),
    actions.map(button),
    iconButton("close", "Dismiss", () => withdraw(subject)),
  );
  if (notices.has(subject)) notices.get(subject).element.replaceWith(element);
  else byId("problems").append(element);
  notices.set(subject, { element, kind, lasting });
}

export const isShown = (subject) => notices.has(subject);

export function withdraw(subject) {
  const element = notices.get(subject)?.element;
  if (element?.contains(document.activeElement)) focusView();
  element?.remove();
  notices.delete(subject);
}

/** Withdraw the problems of these kinds, whose cause has passed; or with no kinds, all that belong to the view. */
export function withdrawAll(...kinds) {
  for (const [subject, { kind, lasting }] of notices) {
    if (!lasting && (!kinds.length || kinds.includes(kind))) withdraw(subject);
  }
}

export function report(subject, error) {
  const { message, kind } = asProblem(error);
  const about = ["offline", "token"].includes(kind) ? "connection" : subject;
  if (notices.get(about)?.message === message) return; // each poll would have it announced again
  notify(about, prose(message), { kind });
  notices.get(about).message = message;
}

/** Do some work. Its failure is shown until the same subject is attempted again. */
export async function attempt(subject, work) {
  withdraw(subject);
  try {
    await work();
  } catch (problem) {
    report(subject, problem);
  }
}
