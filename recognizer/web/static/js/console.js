// The controls that recording and listening share: a start button, a line of status, and a meter.

import { Problem } from "./api.js";
import { fill, icon } from "./dom.js";
import { INSECURE, streamMicrophone } from "./microphone.js";
import { announce, attempt, report, withdraw } from "./notices.js";

const MUTED_CHUNKS = 90; // about four seconds
const MUTED = "The microphone has given only silence so far. Check that it is not muted, and is the right one.";

export class Console {
  #session = null;

  /** `start` runs on the button, and should call `stream`. */
  constructor(element, { label, hint, start }) {
    Object.assign(this, { element, label, hint });
    [this.button, this.status] = [element.querySelector("button"), element.querySelector("p")];
    this.button.onclick = () => (this.#session ? this.stop() : attempt("microphone", start));
    this.#show(false);
  }

  /** Events go on for a moment after `stop`, so `onEvent` is also told whether the microphone is still on. */
  async stream(path, query, onEvent) {
    const session = (this.#session = new AbortController());
    const isLive = () => this.#session === session;
    let silentChunks = 0;
    const onLevel = (level) => {
      this.element.style.setProperty("--level", level);
      // Counted only until the first sound: some microphones give pure silence between words.
      silentChunks = level > 0 ? -Infinity : silentChunks + 1;
      if (silentChunks === MUTED_CHUNKS) report("muted", new Problem(MUTED));
      if (level > 0) withdraw("muted");
    };
    this.#show(true);
    try {
      await streamMicrophone(path, query, { signal: session.signal, onEvent: (e) => onEvent(e, isLive), onLevel });
    } finally {
      if (isLive()) this.stop();
    }
  }

  stop() {
    this.#session?.abort();
    this.#session = null;
    this.#show(false);
  }

  say(...text) {
    fill(this.status, text);
    announce(this.status.textContent);
  }

  #show(live) {
    this.element.classList.toggle("live", live);
    this.element.classList.remove("speaking");
    fill(this.button, icon(live ? "stop" : "microphone"), live ? "Stop" : this.label);
    fill(this.status, live ? "Opening the microphone…" : window.isSecureContext ? this.hint : INSECURE);
  }
}
