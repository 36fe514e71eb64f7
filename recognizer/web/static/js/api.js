// Requests to the server.

/** A failure whose message is meant for the user. `kind` is the server's name for what went wrong. */
export class Problem extends Error {
  constructor(message, kind = "page") {
    super(message);
    this.kind = kind;
  }

  /** The message, for a place where it stays on show after the server is back. */
  get inHindsight() {
    return this.kind === "offline" ? "The server was out of reach." : this.message;
  }

  /** Whether the same request may well succeed later. */
  get isPassing() {
    return ["offline", "storage", "token"].includes(this.kind);
  }
}

/** Pass a problem on. Anything else is a fault of the page's own, and goes to the console too. */
export function asProblem(error) {
  if (error instanceof Problem) return error;
  reportError(error);
  return new Problem(`The page failed: ${error.message}. Reload it.`);
}

export const offline = () => new Problem("The server does not answer. Check that it is still running.", "offline");

// For these kinds, the server's own remedies are for the shell or for programs.
const WORDING = {
  "several-words": ({ name = "That recording" }) => `${name} seems to hold more than one word.`,
  "extra-speech": ({ name }) => `${name} holds more speech than the part that was recognized.`,
  "too-long": ({ name = "That recording" }) => `${name} is too long. Cut it shorter.`,
  damaged: () => "That take is damaged. Delete it, and record another.",
  empty: () => "There are no words yet. Add one under Words.",
  role: () => "That name cannot be both a word and a sound to refuse. Choose another name.",
  token: () => "This page is no longer signed in. Reload it.",
};

export const problemOf = (message, kind, query = {}) => new Problem(WORDING[kind]?.(query) ?? message, kind);

export function urlOf(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value !== undefined && value !== null);
  return new URL(`api/${path}?${new URLSearchParams(given)}`, location.href);
}

/** Send a request, and return its JSON or its file. The body is a file, or an object to send as JSON. */
export async function request(method, path, query, body, signal) {
  const isJson = body && !(body instanceof Blob);
  const options = isJson ? { body: JSON.stringify(body), headers: { "content-type": "application/json" } } : { body };
  let response, answer;
  try {
    response = await fetch(urlOf(path, query), { method, signal, ...options });
    answer = await (response.headers.get("content-type") === "application/json" ? response.json() : response.blob());
  } catch {
    throw offline();
  }
  if (response.ok) return answer;
  throw answer.error ? problemOf(answer.error, response.headers.get("error-kind"), query) : offline();
}

export function wavOf(base64) {
  const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  return new File([bytes], "microphone", { type: "audio/wav" });
}
