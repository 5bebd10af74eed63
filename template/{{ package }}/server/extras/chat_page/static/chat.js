// The open chat. The server holds the conversation, and the address holds its id.

import { account, report } from "./account.js";
import { failure, readSession, request, sessionPath } from "./api.js";
import { $, notify } from "./dom.js";
import { change, draftOf, giveBack, move, showDraft } from "./drafts.js";
import { uploads } from "./files.js";
import { beginTurn, showEnding, showFrame, showHistory, showPrompt, showToolFiles } from "./log.js";
import { ask } from "./pauses.js";
import { revise } from "./remembered.js";
import { address, listSessions, markOpen, markStarted } from "./sessions.js";
import { follow, sleep } from "./stream.js";

const LOST =
  "The server does not have this session: it was lost or erased, or is another user's. " +
  "The agent remembers none of it, and your next message starts afresh.";
const CHANGED = "This session changed elsewhere, so nothing was sent. It is now up to date.";
const RECONNECTING = "The connection broke. Reconnecting…";

/** Leaving it stops its reading, so that late replies draw nothing. Its turn goes on. */
let chat;
/** By session, the request that last started a turn. Until it is answered, none can be seen. */
const starting = new Map();

function randomId() {
  const bytes = crypto.getRandomValues(new Uint8Array(18));
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

function setState(state) {
  chat.state = state;
  $("log").ariaBusy = state === "running";
  $("send").disabled = state !== "ready";
  $("send").hidden = state === "running";
  $("stop").hidden = state !== "running";
}

function settle({ turn, approvals }) {
  Object.assign(chat, { turn, approvals });
  setState(approvals.length ? "paused" : "ready");
  ask(approvals, (answers) => send({ approvals: answers }));
}

/** A chat has an address, and a draft apart from the new chat's, once the server may have it. */
function setBegun(begun) {
  const [from, to] = begun ? [chat.blank, chat.own] : [chat.own, chat.blank];
  if (chat.draft === from) move(from, to);
  showDraft((chat.draft = to));
  history.replaceState(null, "", begun ? address(chat.id) : "#");
}

export async function open() {
  chat?.controller.abort();
  const named = new URLSearchParams(location.hash.slice(1)).get("session");
  const id = named || randomId();
  const controller = new AbortController();
  const [own, blank] = [draftOf(account.user, id), draftOf(account.user, "")];
  chat = { id, turn: 0, approvals: [], own, blank, signal: controller.signal, controller };
  notify("");
  showHistory(id, []);
  showDraft((chat.draft = named ? own : blank));
  markOpen(id);
  setState(named ? "loading" : "ready");
  if (named && account.known) await load();
}

/** Joins a turn that another tab or client has begun. */
export function catchUp() {
  if (chat.state !== "ready" && chat.state !== "paused") return;
  setState("loading");
  load();
}

/** Shows what the server has, and joins its running turn. `problem` is what led to asking. */
async function load(problem) {
  const { id, signal, own, turn: known } = chat;
  let saved;
  try {
    await starting.get(id);
    saved = await readSession(id, signal);
    signal.throwIfAborted();
  } catch (error) {
    if (signal.aborted) return;
    if (problem?.unanswered) giveBack(own);
    settle(chat); // expect_turn still guards the session
    return report(problem ?? error);
  }
  const { turn = 0, messages = [], approvals = [], running, last_error } = saved ?? {};
  const isSent = (number, text) => number === own.sent?.turn && text?.trim() === own.sent.text.trim();
  if (messages.some((message) => isSent(message.turn, message.content))) change(own, { sent: null });
  else if (!(running && isSent(running.turn, running.prompt))) giveBack(own);
  if (problem?.unanswered && (running || turn > known)) problem = null; // it had arrived
  if (!saved && (known || !problem || problem.code === "not_found")) {
    problem = { code: "lost", message: LOST };
  } else if (problem?.code === "turn_mismatch") {
    problem.message = CHANGED;
  }
  if (!saved) setBegun(false);
  revise(id, saved);
  showHistory(id, messages);
  settle({ turn, approvals: running ? [] : approvals });
  if (problem ?? last_error) report(problem ?? last_error);
  if (running) await watch(running.turn, begin(running.turn, running.prompt, running.files));
}

/** Returns a function that takes the turn off the screen. */
function begin(turn, prompt, files) {
  chat.running = turn;
  setState("running");
  const undo = beginTurn();
  showPrompt(chat.id, prompt, files);
  return undo;
}

async function watch(turn, undo, response) {
  const { id, signal, own } = chat;
  const onConnection = (works) => {
    if (!works) notify(RECONNECTING);
    else if ($("notice").textContent === RECONNECTING) notify("");
  };
  let reply;
  try {
    reply = await follow(chat, turn, response, { onFrame: showFrame, onConnection });
  } catch (error) {
    if (!error.undone) await sleep(1000); // the turn may go on, and be joined and refused again
    if (signal.aborted) return;
    if (error.undone) giveBack(own);
    undo();
    listSessions();
    return load(error);
  }
  listSessions();
  if (!reply) return load();
  change(own, { sent: null });
  if (reply.warnings) notify(reply.warnings.join(" "));
  showEnding(reply);
  settle(reply);
  if (reply.files) {
    const saved = await readSession(id, signal).catch(report); // which says whose each one is
    for (const message of saved?.messages ?? []) {
      if (message.turn === turn) showToolFiles(id, message);
    }
  }
}

/** Not aborted on leaving the chat, which would lose a message that is still on its way. */
async function start(id, turn, { files = [], ...input }) {
  const body = { ...input, session_id: id, expect_turn: turn, background: true, stream: true };
  if (files.length) body.files = await uploads(files);
  // A browser sends a request again by itself when a connection closes before the answer.
  return request("POST", "invocations", { body, headers: { "Idempotency-Key": randomId() } });
}

async function send(input) {
  const { id, signal, own, blank } = chat;
  const [turn, user] = [chat.turn + 1, account.user];
  notify("");
  $("prompt").focus();
  const undo = begin(turn, input.prompt, input.files);
  const started = start(id, turn, input);
  starting.set(id, started.then(() => {}, () => {}));
  let response;
  try {
    response = await started;
  } catch (error) {
    error.unanswered = !error.code || (error.code === "http" && error.status > 500);
    if (!error.unanswered || signal.aborted) giveBack(own);
    if (signal.aborted) {
      if (turn === 1) move(own, blank); // no list has this chat
      if (user === account.user) notify(`A message in the chat that you left was not sent. ${error.message}`);
      return;
    }
    undo();
    return load(error);
  }
  markStarted(id);
  if (signal.aborted) response.body.cancel();
  else await watch(turn, undo, response);
}

export function submit() {
  const { text, files } = chat.draft;
  if (chat.state !== "ready" || !(text.trim() || files.length)) return;
  const gone = files.find((file) => !(file instanceof File));
  if (gone) {
    const message = `A reload does not keep files. Attach "${gone.name}" again, or remove it.`;
    return report(failure({ code: "unreadable", message }));
  }
  setBegun(true);
  change(chat.own, { text: "", files: [], sent: { text, files, turn: chat.turn + 1 } });
  send({ prompt: text.trim() ? text : null, files });
}

export async function stop() {
  const { id, running: turn, state } = chat;
  if (state !== "running") return;
  await starting.get(id);
  if (chat.id === id && chat.state !== "running") return; // it was refused
  request("POST", `${sessionPath(id)}/cancel`, { body: { turn } }).catch(report);
}
