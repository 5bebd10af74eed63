// The page's behaviour. The server holds the conversation; the address holds its id.

import { key, read, request, runTurn, sessionPath } from "./api.js";
import { beginTurn, element, showEnding, showFrame, showHistory, showPrompt } from "./log.js";
import { ask } from "./pauses.js";

const $ = (id) => document.getElementById(id);
const LOST =
  "The server does not have this session: it was lost or erased, or has no finished turn yet. " +
  "The agent remembers none of it, and your next message starts afresh.";

/** The open session. Leaving it aborts its requests, so that late replies draw nothing. */
let chat;
let listing = new AbortController();

function setState(state) {
  chat.state = state;
  $("log").ariaBusy = state === "running";
  $("send").disabled = state !== "ready";
  $("send").hidden = state === "running";
  $("stop").hidden = state !== "running";
}

function showMenu(shown) {
  $("menu").ariaExpanded = shown;
  document.body.classList.toggle("menu", shown);
}

function report(error) {
  if (error.name === "AbortError") return;
  let text = error.code ? error.message : "The server could not be reached.";
  if (error.code === "unauthenticated") {
    if (!key.get()) text = "This server needs an API key or token.";
    showMenu(true);
    $("key").focus();
  }
  const ran = error.tool_calls?.map((call) => call.tool).join(", ");
  $("notice").textContent = ran ? `${text} These tools had already run: ${ran}.` : text;
}

function settle({ turn, approvals }) {
  Object.assign(chat, { turn, approvals });
  setState(approvals.length ? "paused" : "ready");
  ask(approvals, (answers) => send({ approvals: answers }));
}

/** Shows what the server has saved. False if it has nothing. */
async function load({ id, signal }) {
  const saved = await read(sessionPath(id), signal).catch((error) => {
    if (error.code !== "not_found") throw error;
    return { turn: 0, messages: [], approvals: [] };
  });
  signal.throwIfAborted();
  showHistory(saved.messages);
  settle(saved);
  return saved.turn > 0;
}

async function open() {
  chat?.controller.abort();
  const named = new URLSearchParams(location.hash.slice(1)).get("session");
  const random = crypto.getRandomValues(new Uint8Array(18));
  const id = named || Array.from(random, (byte) => byte.toString(16).padStart(2, "0")).join("");
  const controller = new AbortController();
  chat = { id, turn: 0, approvals: [], signal: controller.signal, controller };
  $("notice").textContent = "";
  showHistory([]);
  showMenu(false);
  setState(named ? "loading" : "ready");
  $("prompt").focus();
  listSessions();
  try {
    if (named && !(await load(chat))) $("notice").textContent = LOST;
  } catch (error) {
    report(error);
    if (!controller.signal.aborted) setState("ready"); // expect_turn still guards the session
  }
}

const address = (id) => `#${new URLSearchParams({ session: id })}`;

async function send(input) {
  const { id, turn, signal } = chat;
  history.replaceState(null, "", address(id));
  $("notice").textContent = "";
  $("prompt").focus();
  setState("running");
  const undo = beginTurn();
  if (input.prompt) showPrompt(input.prompt);
  try {
    const body = { ...input, session_id: id, expect_turn: turn + 1 };
    const reply = await runTurn(body, signal, showFrame);
    $("notice").textContent = reply.warnings?.join(" ") ?? "";
    showEnding(reply);
    settle(reply);
  } catch (error) {
    if (signal.aborted) return;
    undo();
    await recover(error, input.prompt);
  }
  listSessions();
}

/** After a failed turn, only the server knows what was saved. */
async function recover(error, prompt) {
  const { turn, signal } = chat;
  const found = await load(chat).catch(() => null);
  if (signal.aborted) return;
  if (found === null) settle(chat);
  if (!error.code && chat.turn > turn) return; // the connection broke, but the turn was saved
  if (prompt) $("prompt").value = [prompt, $("prompt").value].filter(Boolean).join("\n");
  if (found === false) history.replaceState(null, "", "#");
  if (found === false && turn > 0) {
    error = { code: "lost", message: LOST };
  } else if (found && error.code === "turn_mismatch") {
    error.message = "This session changed elsewhere, so nothing was sent. It is now up to date.";
  }
  report(error);
}

async function listSessions(cursor) {
  listing.abort();
  listing = new AbortController();
  try {
    const page = await read(`sessions?cursor=${cursor ?? ""}`, listing.signal);
    if (!cursor) $("sessions").replaceChildren();
    $("sessions").append(...page.sessions.map(sessionRow));
    $("unlisted").hidden = true;
    $("more").hidden = !page.next;
    $("more").onclick = () => listSessions(page.next);
  } catch (error) {
    if (error.code === "forbidden" || error.code === "unauthenticated") {
      $("sessions").replaceChildren();
      $("more").hidden = true;
    }
    if (error.code === "forbidden") $("unlisted").hidden = false;
    else if (!$("notice").textContent) report(error);
  }
}

function sessionRow({ session_id: id, title }) {
  title ||= "Untitled";
  const erase = async () => {
    if (!confirm(`Delete "${title}" for good?`)) return;
    try {
      await request("DELETE", sessionPath(id));
      if (id === chat.id) startNew();
      else listSessions();
    } catch (error) {
      report(error);
    }
  };
  const link = { href: address(id), ariaCurrent: id === chat.id, onclick: () => showMenu(false) };
  return element(
    "li",
    {},
    element("a", { ...link, dir: "auto" }, title),
    element("button", { ariaLabel: `Delete ${title}`, onclick: erase }, "×"),
  );
}

function startNew() {
  history.pushState(null, "", "#");
  open();
}

function stop() {
  if (chat.state === "running") request("POST", `${sessionPath(chat.id)}/cancel`).catch(report);
}

$("composer").onsubmit = (event) => {
  event.preventDefault();
  const prompt = $("prompt").value;
  if (chat.state !== "ready" || !prompt.trim()) return;
  $("prompt").value = "";
  send({ prompt });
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
  key.set($("key").value);
  open();
};
$("stop").onclick = stop;
$("new").onclick = startNew;
$("menu").onclick = () => showMenu($("menu").ariaExpanded !== "true");
$("key").value = key.get();
window.onhashchange = open;
open();
