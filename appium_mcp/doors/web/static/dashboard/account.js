// Who is signed in. A key is never kept, and a token only for the life of the tab.

import { Failure, SILENCE_MS } from "../shared/failures.js";
import { complain, retract } from "../shared/toasts.js";
import { callTool, listOperations } from "./calls.js";
import { onSignOutElsewhere, ProviderSignIn, providers } from "./single-sign-on.js";

const KEPT_AS = "appium-mcp-session-token";
const ENDED = "Your sign-in has expired or was revoked. Sign in again.";
const NOT_TOLD =
  "You are signed out here, but the server has not confirmed it. Your sign-in and any place in " +
  "the queue may last until they expire.";

/** Its `token()` is null once it has ended. */
let credential = null;
let operations = new Set();
/** Settles when the key that is signed in with has been rotated, and its new secret is in use. */
let rotation = null;

export const account = {
  /** The answer of auth_whoami, or null. */
  identity: null,
  /** Why the last sign-in ended, if not by choice. */
  notice: null,
  /** Where single sign-on is offered. */
  providers: [],
  onchange: () => {},
  /** Given a `call` that still has the credential of whoever is leaving. */
  onsignout: async (_call) => {},
};

export const may = (operation) => operations.has(operation);

export async function signIn(typed) {
  let token = typed.trim().replace(/^(authorization:\s*)?bearer\s+/i, "");
  if (!/^[\x20-\x7e]+$/.test(token)) {
    throw new Error(
      "A credential has only ASCII characters. Copy it again, and nothing around it.",
    );
  }
  if (token.startsWith("ak_")) {
    token = (await callTool(token, "auth_login", { apiKey: token })).sessionToken;
  }
  await adopt({ token: () => token });
}

/** After a reload, and on the way back from an identity provider. */
export async function resume() {
  const token = sessionStorage.getItem(KEPT_AS);
  try {
    account.providers = await providers();
    if (token) return await adopt({ token: () => token });
    const found = account.providers.length > 0 && (await ProviderSignIn.find());
    if (found) await adopt(found);
  } catch (error) {
    if (whyRefused(error)) forget(whyRefused(error));
    else account.notice = error.message;
  }
}

onSignOutElsewhere(() => credential instanceof ProviderSignIn && forget(null));

/** The tab forgets the token at once, whether or not the server can be told. */
export async function signOut() {
  const [leaving, revocable] = [credential, account.identity.credential === "session_token"];
  const callAsLeaver = (name, args) => callWith(leaving, name, args);
  const tidied = account.onsignout(callAsLeaver);
  leaving.abandon?.();
  forget(null);
  const untold = () => complain({ message: NOT_TOLD }, { lasting: true });
  const overdue = setTimeout(untold, SILENCE_MS);
  try {
    await tidied.finally(() => (revocable ? callAsLeaver("auth_logout") : leaving.end?.()));
    retract(NOT_TOLD);
  } catch (error) {
    if (!whyRefused(error)) untold();
  }
  clearTimeout(overdue);
}

/** As the one who is signed in. An answer that arrives after they have left is thrown away. */
export async function call(name, args) {
  const sentWith = credential;
  try {
    const data = sentWith && (await callWith(sentWith, name, args));
    if (sentWith && sentWith === credential) return data;
  } catch (error) {
    if (sentWith === credential) {
      if (!whyRefused(error)) throw error;
      forget(whyRefused(error));
    }
  }
  throw new Failure({ code: "signed_out", message: ENDED });
}

/** A call that gives the signed-in key a new secret, with which the sign-in then goes on. */
export async function rotateOwnKey(name, args) {
  const source = credential;
  const rotated = (async () => {
    const key = await callTool(await source.token(), name, args);
    // Whatever fails from here on, the secret must still be shown.
    const login = await callTool(key.token, "auth_login", { apiKey: key.token }).catch(() => null);
    source.token = () => login?.sessionToken ?? key.token;
    if (login && source === credential) sessionStorage.setItem(KEPT_AS, login.sessionToken);
    return key;
  })();
  rotation = rotated.catch(() => {});
  return rotated;
}

async function callWith(source, name, args) {
  const token = await source.token();
  if (!token) throw new Failure({ code: "invalid_credential", message: ENDED });
  try {
    return await callTool(token, name, args);
  } catch (error) {
    if (!rotation || error.code !== "invalid_credential") throw error;
    await rotation;
    if ((await source.token()) === token) throw error;
    return callWith(source, name, args);
  }
}

/** Nothing, unless the error ends a sign-in. */
const whyRefused = ({ code, message }) =>
  code === "caller_blocked" ? message : code === "invalid_credential" && ENDED;

async function adopt(source) {
  const identity = await callWith(source, "auth_whoami");
  const token = await source.token();
  operations = await listOperations(token);
  credential = source;
  // A pasted OAuth token cannot be revoked from here, so it does not even outlive a reload.
  if (identity.credential === "session_token") sessionStorage.setItem(KEPT_AS, token);
  Object.assign(account, { identity, notice: null }).onchange();
}

function forget(notice) {
  credential = rotation = null;
  operations = new Set();
  sessionStorage.removeItem(KEPT_AS);
  Object.assign(account, { identity: null, notice }).onchange();
}
