// Where the page starts: connects its controls, signs in and opens the chat in the address.

import { account, report, signIn, signOut } from "./account.js";
import { key } from "./api.js";
import { catchUp, open, stop, submit } from "./chat.js";
import { $, showMenu } from "./dom.js";
import { draftOf, move } from "./drafts.js";
import { clearSessions, list, listSessions } from "./sessions.js";

function show() {
  open();
  showMenu(false);
  $("prompt").focus();
  listSessions();
}

function startNew() {
  history.pushState(null, "", "#");
  show();
}

/** False if the server does not take the key, which then changes nothing. */
async function enter(token) {
  try {
    if (await signIn(token)) history.replaceState(null, "", "#");
  } catch (error) {
    report(error, token);
    return false;
  }
  const session = new URLSearchParams(location.hash.slice(1)).get("session") ?? "";
  move(draftOf(null, session), draftOf(account.user, session)); // typed before signing in
  clearSessions();
  show();
  return true;
}

$("composer").onsubmit = async (event) => {
  event.preventDefault();
  if (!account.known) await entering;
  if (account.known || (await enter(key.get()))) submit();
};
$("prompt").onkeydown = (event) => {
  if (event.isComposing) return;
  if (event.key === "Escape") stop();
  if (event.key === "Enter" && !event.shiftKey) {
    event.preventDefault();
    $("composer").requestSubmit();
  }
};
$("sign-in").onsubmit = (event) => {
  event.preventDefault();
  if ($("key").value.trim()) enter($("key").value.trim());
};
$("sign-out").onclick = () => {
  signOut();
  clearSessions();
  startNew();
  enter("");
};
$("stop").onclick = stop;
$("new").onclick = startNew;
$("menu").onclick = () => showMenu($("menu").ariaExpanded !== "true");
list.addEventListener("deleted", startNew);
list.addEventListener("running", catchUp);
window.onhashchange = show;
open();
const entering = enter(key.get());
