// Recording takes hands-free. A take that is doubtful, or could not be saved, is held until the user decides.

import { asProblem, wavOf } from "./api.js";
import { Console } from "./console.js";
import { byId, counted, h, icon, iconButton, prose, whileBusy } from "./dom.js";
import { ENOUGH_TAKES, enroll, nameOf, quotedName, refresh } from "./library.js";
import { announce, attempt } from "./notices.js";
import { presentOrPicked } from "./picker.js";
import { playButton } from "./player.js";
import { CUTS } from "./uploads.js";

const LONG_PAUSE_S = 2;

export const hasHeldTakes = () => byId("held").children.length > 0;

export class Recorder {
  /** `current` gives the target to add to. `onRound` is called after a round of takes. */
  constructor(current, onRound) {
    this.onRound = onRound;
    this.console = new Console(byId("recorder"), {
      label: "Record",
      hint: "Record hands-free, with a pause after each take, or drop audio files here.",
      start: () => this.#record(current()),
    });
  }

  stop() {
    this.console.stop();
  }

  #record(target) {
    const missingCount = target.takes < ENOUGH_TAKES ? ENOUGH_TAKES - target.takes : ENOUGH_TAKES;
    const wanted = target.typed ? 1 : missingCount; // a typed word needs no minimum of recorded takes
    let stored = 0;
    const prompt = () =>
      this.console.say(
        h("strong", {}, target.negative ? "Make the sound " : "Say ", quotedName(target)),
        ` Take ${stored + 1} of ${wanted}`,
      );
    const count = (added, isLive) => {
      stored += added;
      if (!isLive()) return announce(`Stored ${counted(stored, "take")}.`);
      if (stored < wanted) return prompt();
      this.stop();
      announce(`Stored ${counted(stored, "take")}. The microphone is off.`);
      this.onRound();
    };
    const whole = byId("long-pauses").checked;
    const query = { word: nameOf(target), clicks: byId("clicks").checked, pause_s: whole ? LONG_PAUSE_S : undefined };
    return this.console.stream("record", query, async ({ event, speaking, findings, audio }, isLive) => {
      const onStored = (added) => count(added, isLive);
      if (event === "take") await this.#receive({ target, file: wavOf(audio), options: { whole }, onStored }, findings);
      else if (event === "ready" && isLive()) prompt();
      else if (isLive()) this.console.element.classList.toggle("speaking", speaking);
    });
  }

  async #receive(take, [finding]) {
    // The speaker may be unable to say it any other way, so a doubtful take can be kept.
    if (finding && finding.kind !== "unusable") {
      return this.#hold(take, `${finding.message} ${finding.remedy}`, { "Keep it anyway": {} });
    }
    try {
      await store(take); // if it is unusable, the refusal tells the kind of its fault
    } catch (error) {
      const problem = asProblem(error);
      if (problem.kind in CUTS) return this.#hold(take, "That seems to be more than one take.", CUTS[problem.kind]);
      const ways = problem.kind === "no-speech" ? {} : { "Save it again": {} };
      this.#hold(take, `That take was not saved. ${problem.inHindsight}`, ways);
    }
  }

  /** `ways` maps the label of each button to the options that it stores the take with. */
  #hold(take, message, ways) {
    const release = () => {
      if (note.contains(document.activeElement)) this.console.button.focus();
      note.remove();
    };
    const keep = async (options) => {
      const target = await presentOrPicked(take.target);
      if (target)
        await store({ ...take, target, options: options.split ? options : { ...take.options, ...options } }).then(
          release,
        );
    };
    const button = ([label, options]) =>
      h("button", { onclick: () => whileBusy(note, () => attempt("held take", () => keep(options))) }, label);
    const note = h(
      "li",
      { class: "note" },
      icon("warning"),
      h("span", {}, quotedName(take.target), ": ", prose(message)),
      playButton("Play that take", () => take.file),
      Object.entries(ways).map(button),
      iconButton("close", "Discard that take", release),
    );
    byId("held").append(note);
    announce(message);
  }
}

async function store({ target, file, options, onStored }) {
  const { added } = await enroll(target, file, options);
  await refresh();
  onStored(added.length);
}
