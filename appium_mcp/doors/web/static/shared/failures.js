// Whatever goes wrong, as the server's kind of error: a code and a sentence.

/** After this long without a word from the server, a page says that what it shows is old. */
export const SILENCE_MS = 3000;
const GIVE_UP_MS = 30000;

export class Failure extends Error {
  constructor({ code, message, retryable = false, retryAfterMs = 0, ...details }) {
    super(message);
    Object.assign(this, { code, retryable, retryAfterMs, details });
  }
}

export function unreachable() {
  const message = "The server does not answer. Check your connection.";
  return new Failure({ code: "unreachable", message, retryable: true });
}

/** What to say of a failed action. One that got no answer may have been carried out. */
export function ofAction(error) {
  if (error.code !== "unreachable") return error;
  const message = "The server did not answer, so this may or may not have been done. Look first.";
  return new Failure({ ...error, message });
}

/** Without a `signal` of its own, a request is given up in the end: a dead network never fails. */
export async function send(url, options) {
  try {
    const signal = options?.signal ?? AbortSignal.timeout(GIVE_UP_MS);
    return await fetch(url, { cache: "no-store", ...options, signal });
  } catch {
    throw unreachable();
  }
}

/** The JSON of a reply. Anything else was written by a proxy, or cut short. */
export async function jsonOf(response) {
  try {
    return await response.json();
  } catch {
    if (response.ok) throw unreachable();
    const message = `The server answered HTTP ${response.status}.`;
    throw new Failure({ code: "http", message, retryable: response.status >= 500 });
  }
}
