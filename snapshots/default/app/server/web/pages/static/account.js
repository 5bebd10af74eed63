// Who is signed in, and the words for what the server refuses.

import { key, read, retrying } from "./api.js";
import { $, notify, showMenu } from "./dom.js";
import { offerFocus } from "./guard.js";

/** `user` is null until the server has named one, and where it has no authentication. */
export const account = { known: false, user: null };
export const CALLER = new URL("../caller", import.meta.url);
const BY_GATEWAY = /gateway/;
const RETRYING = "The server could not be reached. Trying again…";
let hooks;
let entering = new AbortController();

/**
 * Signs in with the tab's key, and connects the form. `onEnter` is told whether the tab was last
 * another user's, and whether that user was still signed in.
 */
export function connect({ onEnter, onLeave }) {
  hooks = { onEnter, onLeave };
  $("sign-in").onsubmit = (event) => {
    event.preventDefault();
    if ($("key").value.trim()) enter($("key").value.trim());
  };
  $("sign-out").onclick = () => {
    key.set("");
    sessionStorage.setItem("agent-left", "yes");
    show({ known: false, user: null });
    hooks.onLeave();
    enter("");
  };
  // Back can revive a page whose user has since signed out on the other one.
  window.onpageshow = ({ persisted }) => persisted && location.reload();
  return enter(key.get());
}

/** False if the server does not take the key, which then changes nothing. */
export async function enter(token) {
  entering.abort();
  const { signal } = (entering = new AbortController());
  let caller;
  try {
    caller = await patiently(() => read(CALLER, { token, signal }), signal);
  } catch (error) {
    report(error, token);
    return false;
  }
  const before = sessionStorage.getItem("agent-user") ?? "";
  const isOther = before !== "" && before !== caller.user;
  const isSwitch = isOther && !sessionStorage.getItem("agent-left");
  key.set(token);
  sessionStorage.setItem("agent-user", caller.user ?? "");
  sessionStorage.removeItem("agent-left");
  show({ ...caller, known: true });
  hooks.onEnter({ isOther, isSwitch });
  return true;
}

/** Behind a gateway, a cookie can come to name another user while the page is open. */
export function startsAfreshFor({ user }) {
  const isOther = account.user !== null && account.user !== user;
  if (isOther) location.reload();
  return isOther;
}

function show(fields) {
  Object.assign(account, fields);
  $("account").hidden = !account.user && !key.get();
  $("sign-out").hidden = !key.get();
  $("user").textContent = account.user ? `Signed in as ${account.user}` : "A token is set";
  $("key").placeholder = account.user ? "To switch user" : "If the server needs one";
  $("key").value = "";
}

/** For what a page cannot do without: it is asked for until it comes, and the person is told. */
export async function patiently(ask, signal) {
  const answer = await retrying(ask, signal, () => notify(RETRYING));
  if ($("notice").textContent === RETRYING) notify("");
  return answer;
}

export function report(error, token = key.get()) {
  if (error.name === "AbortError") return;
  let text = typeof error.code === "string" ? error.message : "The server could not be reached.";
  if (error.code === "unauthenticated" && !BY_GATEWAY.test(text)) {
    if (!token) text = "This server needs an API key or token.";
    else if (token === key.get()) text = "Your key is no longer accepted. Paste a new one.";
    else text = "That key was not accepted. Check that it is whole and has not expired.";
    showMenu(true);
    if (offerFocus($("key"))) $("key").select();
  }
  const ran = error.tool_calls?.map((call) => call.tool).join(", ");
  notify(ran ? `${text} These tools had already run: ${ran}.` : text);
}
