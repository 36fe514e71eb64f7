// The form that adds a typed take to the open word: a language, and phonemes that can be edited.

import { asProblem, request } from "./api.js";
import { byId, counted, fill, problemNote, whileBusy } from "./dom.js";
import { enrollTyped, library, nameOf, refresh } from "./library.js";
import { announce } from "./notices.js";

export class TypingForm {
  #form = byId("typing");
  #toggle = byId("type-word");
  #language = byId("typing-language");
  #phonemes = byId("typing-phonemes");
  #suggestion = ""; // eSpeak NG's phonemes, as last shown
  #lookupCount = 0;

  /** `getTarget` gives the open word. `onAdded` is called once it has a typed take. */
  constructor(getTarget, onAdded) {
    Object.assign(this, { getTarget, onAdded });
    this.#toggle.onclick = () => (this.#form.hidden ? this.#open() : this.close());
    this.#language.onchange = () => this.#suggestPhonemes();
    this.#form.addEventListener("keydown", (event) => event.key === "Escape" && this.close());
    this.#form.onsubmit = (event) => {
      event.preventDefault();
      whileBusy(byId("typing-add"), () => this.#submit().catch((error) => showProblem(error)));
    };
  }

  close() {
    if (this.#form.contains(document.activeElement)) this.#toggle.focus();
    this.#form.hidden = true;
    this.#toggle.ariaExpanded = "false";
    this.#lookupCount += 1;
  }

  #open() {
    this.#form.hidden = false;
    this.#toggle.ariaExpanded = "true";
    this.#language.value ||= library.language;
    this.#phonemes.value = this.#suggestion = "";
    this.#phonemes.focus();
    this.#suggestPhonemes();
  }

  /** Phonemes that the user has edited are never replaced. */
  async #suggestPhonemes() {
    const lookup = ++this.#lookupCount;
    const query = { text: nameOf(this.getTarget()), language: this.#language.value.trim() };
    let [phonemes, problem] = ["", null];
    try {
      [{ phonemes }] = await request("GET", "pronunciations", query);
    } catch (error) {
      problem = error;
    }
    if (lookup !== this.#lookupCount) return;
    showProblem(problem);
    if (this.#phonemes.value === this.#suggestion) this.#phonemes.value = phonemes;
    this.#suggestion = phonemes;
  }

  async #submit() {
    const given = this.#phonemes.value.trim();
    const phonemes = given && given !== this.#suggestion ? given : null; // null also adds a word's weak form
    const { added } = await enrollTyped(this.getTarget(), { language: this.#language.value.trim(), phonemes });
    await refresh();
    announce(added.length ? `Added ${counted(added.length, "typed take")}.` : "It has that pronunciation already.");
    this.close();
    this.onAdded();
  }
}

const showProblem = (error) => fill(byId("typing-problem"), error && problemNote(asProblem(error).inHindsight));
