// Where the page starts: signs in, and shows the view in the address if the caller's roles allow it.

import { addressOf, go, here } from "./address.js";
import { conversation } from "./conversation.js";
import { conversations } from "./conversations.js";
import { dropEdits, keepEditsOf } from "./edits.js";
import { erase } from "./erase.js";
import { inbox } from "./inbox.js";
import { state } from "./parts.js";
import { account, CALLER, connect, patiently, report, startsAfreshFor } from "./shared/account.js";
import { read } from "./shared/api.js";
import { $, button, element, notify, showMenu } from "./shared/dom.js";
import { offerFocus } from "./shared/guard.js";
import { turn } from "./turn.js";
import { usage } from "./usage.js";

/** Each is given the address's fields and `{ caller, load, signal }`, and gives its nodes. */
const VIEWS = new Map(Object.entries({ inbox, conversations, conversation, turn, usage, erase }));
const SECTIONS = { inbox: "Inbox", conversations: "Conversations", usage: "Usage", erase: "Erase a user" };
let showing = new AbortController();

/** Also ends the last view's requests, so that no late answer is drawn. */
function clear(text) {
  showing.abort();
  showing = new AbortController();
  $("view").replaceChildren(state(text));
  return showing.signal;
}

const mayOpen = ({ roles }, view) => (view === "inbox" ? roles.length > 0 : roles.includes("operator"));

function listSections(caller, view) {
  const current = view in SECTIONS ? view : "conversations";
  const item = ([name, label]) => {
    const onclick = () => {
      if (location.hash === addressOf({ view: name })) show(); // the browser would do nothing
    };
    return element("li", {}, element("a", { href: addressOf({ view: name }), ariaCurrent: name === current, onclick }, label));
  };
  $("sections").replaceChildren(...Object.entries(SECTIONS).filter(([name]) => mayOpen(caller, name)).map(item));
}

async function nodesFor(signal) {
  const load = (path) => patiently(() => read(path, { signal }), signal);
  const [asked, caller] = [here(), await load(CALLER)];
  if (caller.has_every_role) caller.roles = ["operator"];
  if (startsAfreshFor(caller)) return [];
  const usual = caller.roles.some((role) => role !== "operator") ? "inbox" : "conversations";
  const view = VIEWS.has(asked.view) ? asked.view : usual;
  listSections(caller, view);
  if (!caller.roles.length) return [state("The console is for staff, and you have no role.")];
  if (!mayOpen(caller, view)) return [state("This needs the role “operator”, which you do not have.")];
  return VIEWS.get(view)(asked, { caller, load, signal });
}

async function show() {
  if (!account.known) return;
  const signal = clear("Loading…");
  notify("");
  showMenu(false);
  try {
    const nodes = await nodesFor(signal);
    signal.throwIfAborted();
    $("view").replaceChildren(...nodes);
    $("view").scrollTop = 0;
    offerFocus($("view").querySelector("h2") ?? $("view"));
  } catch (error) {
    if (signal.aborted) return;
    $("view").replaceChildren(state("This could not be loaded. ", button("Try again", () => go(here()))));
    report(error);
  }
}

function onEnter({ isSwitch }) {
  if (isSwitch) history.replaceState(null, "", "#");
  $("sections").replaceChildren();
  keepEditsOf(account.user);
  show();
}

function onLeave() {
  history.replaceState(null, "", "#");
  $("sections").replaceChildren();
  dropEdits();
  clear("You have signed out.");
}

$("menu").onclick = () => showMenu($("menu").ariaExpanded !== "true");
window.onhashchange = show;
connect({ onEnter, onLeave });
