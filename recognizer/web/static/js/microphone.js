// Streaming the microphone to one of the server's WebSockets.

import { offline, Problem, problemOf, urlOf } from "./api.js";
import { isPlaying } from "./player.js";

// The browser's own processing changes a word from one take to the next.
const RAW = { echoCancellation: false, noiseSuppression: false, autoGainControl: false };
// The voice may be on either input of a stereo device, so the node mixes them.
const ONE_CHANNEL = { channelCount: 1, channelCountMode: "explicit", channelInterpretation: "speakers" };
const FLOOR_DB = -80;
const LATENCY_MS = 200; // sound that was made just before Stop is still on its way

export const INSECURE = "Browsers give the microphone only to localhost and HTTPS pages. Use files here instead.";
const CAUSES = {
  NotAllowedError: "The microphone is blocked. Allow it for this page, beside the address bar, and try again.",
  NotFoundError: "There is no microphone. Plug one in, or use files instead.",
  NotReadableError: "The microphone cannot be opened. Close any other program that uses it, and try again.",
};

async function openInput() {
  if (!window.isSecureContext) throw new Problem(INSECURE);
  return navigator.mediaDevices.getUserMedia({ audio: RAW }).catch((error) => {
    throw new Problem(CAUSES[error.name] ?? `The microphone cannot be used: ${error.message}.`);
  });
}

/** Return the loudness of a chunk, from 0 at the floor to 1 at full scale. */
function levelOf(chunk) {
  const power = chunk.reduce((sum, sample) => sum + (sample / 32768) ** 2, 0) / chunk.length;
  return Math.max(0, 1 - (10 * Math.log10(power)) / FLOOR_DB);
}

/**
 * Stream until `signal` aborts and the server has answered all that it got. Reject if anything fails.
 * `onEvent` gets the server's events one at a time, and `onLevel` the loudness.
 */
export async function streamMicrophone(path, query, { signal, onEvent, onLevel }) {
  const input = await openInput();
  const context = new AudioContext();
  const closeInput = () => input.getTracks().forEach((track) => track.stop());
  let socket;
  let handled = Promise.resolve();
  try {
    await context.audioWorklet.addModule("static/js/capture.js");
    if (signal.aborted) return;
    const capture = new AudioWorkletNode(context, "capture", ONE_CHANNEL);
    context.createMediaStreamSource(input).connect(capture).connect(context.destination); // its output is silent
    socket = new WebSocket(urlOf(path, { ...query, sample_rate: context.sampleRate }).href.replace("http", "ws"));
    capture.port.onmessage = ({ data }) => {
      onLevel(levelOf(data));
      // What the page plays must not come back as a new utterance.
      if (socket.readyState === WebSocket.OPEN && !isPlaying()) socket.send(data);
    };
    await new Promise((resolve, reject) => {
      const end = () => {
        capture.port.onmessage = null;
        closeInput();
        if (socket.readyState === WebSocket.OPEN) socket.send("end");
        else resolve();
      };
      signal.onabort = () => setTimeout(end, LATENCY_MS);
      input.getTracks()[0].onended = () => reject(new Problem("The microphone has stopped. Check its connection."));
      socket.onclose = ({ code }) => (signal.aborted && code === 1000 ? resolve() : reject(offline()));
      socket.onmessage = ({ data }) => {
        const event = JSON.parse(data);
        if (event.event === "error") reject(problemOf(event.error, event.kind));
        else handled = handled.then(() => onEvent(event)).catch(reject);
      };
    });
  } finally {
    socket?.close();
    closeInput();
    await Promise.all([context.close(), handled]);
  }
}
