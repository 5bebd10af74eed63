// Who is signed in, and the words for what the server refuses.

import { key, read } from "./api.js";
import { $, notify, showMenu } from "./dom.js";

/** `user` is null until the server has named one, and where it has no authentication. */
export const account = { known: false, user: null, maxBodyBytes: 0 };
const BY_GATEWAY = /gateway/;

/** Keeps the key only if the server takes it. True if this tab was last another user's. */
export async function signIn(token) {
  const { user, max_body_bytes } = await read("chat-page/caller", { token });
  const before = sessionStorage.getItem("agent-user") ?? "";
  key.set(token);
  sessionStorage.setItem("agent-user", user ?? "");
  show({ known: true, user, maxBodyBytes: max_body_bytes });
  return before !== "" && before !== user;
}

export function signOut() {
  key.set("");
  sessionStorage.removeItem("agent-user");
  show({ known: false, user: null });
}

function show(fields) {
  Object.assign(account, fields);
  $("account").hidden = !account.user && !key.get();
  $("sign-out").hidden = !key.get();
  $("user").textContent = account.user ? `Signed in as ${account.user}` : "A token is set";
  $("key").placeholder = account.user ? "To switch user" : "If the server needs one";
  $("key").value = "";
}

export function report(error, token = key.get()) {
  if (error.name === "AbortError") return;
  let text = typeof error.code === "string" ? error.message : "The server could not be reached.";
  if (error.code === "unauthenticated" && !BY_GATEWAY.test(text)) {
    if (!token) text = "This server needs an API key or token.";
    else if (token === key.get()) text = "Your key is no longer accepted. Paste a new one.";
    else text = "That key was not accepted. Check that it is whole and has not expired.";
    showMenu(true);
    $("key").focus();
    $("key").select();
  }
  const ran = error.tool_calls?.map((call) => call.tool).join(", ");
  notify(ran ? `${text} These tools had already run: ${ran}.` : text);
}
