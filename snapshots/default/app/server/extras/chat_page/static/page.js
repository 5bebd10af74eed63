// Where the page starts: connects its controls, signs in and opens the chat in the address.

import { cancelEdit } from "./actions.js";
import { catchUp, chat, open, stop, submit } from "./chat.js";
import { draftOf, dropAnonymous, move } from "./drafts.js";
import { pages } from "./log.js";
import { clearSessions, list, listSessions } from "./sessions.js";
import { account, connect, enter } from "./shared/account.js";
import { key } from "./shared/api.js";
import { $, showMenu } from "./shared/dom.js";

function show() {
  $("viewer").close();
  open();
  showMenu(false);
  $("prompt").focus();
  listSessions();
}

function startNew() {
  history.pushState(null, "", "#");
  show();
}

function onEnter({ isOther, isSwitch }) {
  if (isSwitch) history.replaceState(null, "", "#");
  const session = new URLSearchParams(location.hash.slice(1)).get("session") ?? "";
  // What was typed before signing in may be the last user's.
  if (!isOther) move(draftOf(null, session), draftOf(account.user, session));
  if (isOther || account.user) dropAnonymous();
  clearSessions();
  show();
}

function onLeave() {
  clearSessions();
  startNew();
}

$("composer").onsubmit = async (event) => {
  event.preventDefault();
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
$("stop").onclick = stop;
$("new").onclick = startNew;
$("cancel-edit").onclick = () => cancelEdit(chat);
$("menu").onclick = () => showMenu($("menu").ariaExpanded !== "true");
list.addEventListener("deleted", startNew);
list.addEventListener("running", catchUp);
pages.addEventListener("older", () => chat.redraw());
window.onhashchange = show;
open();
connect({ onEnter, onLeave });
