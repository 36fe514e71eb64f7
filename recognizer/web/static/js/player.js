// Playing one sound at a time.

import { Problem } from "./api.js";
import { fill, icon, iconButton } from "./dom.js";
import { attempt } from "./notices.js";

const audio = new Audio();
let current = null; // the button whose sound is playing

export const isPlaying = () => current !== null;

function show(button, playing) {
  fill(button, icon(playing ? "stop" : "play"));
  button.ariaPressed = playing;
}

function stop() {
  if (current) show(current, false);
  current = null;
  audio.pause();
  URL.revokeObjectURL(audio.src);
}

async function toggle(button, load) {
  const wasPlaying = current === button;
  const sound = wasPlaying ? null : await load();
  stop();
  if (wasPlaying) return;
  current = button;
  show(button, true);
  audio.src = URL.createObjectURL(sound);
  await audio.play().catch((error) => {
    if (error.name === "AbortError") return; // another sound took over
    stop();
    throw new Problem("This browser cannot play that sound.");
  });
}

audio.onended = stop;

/** A button that plays, or stops, the sound that `load` gives. */
export function playButton(label, load) {
  const button = iconButton("play", label, () => attempt("play", () => toggle(button, load)));
  show(button, false);
  return button;
}
