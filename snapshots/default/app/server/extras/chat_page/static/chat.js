// The open chat. The server holds the conversation, and the address holds its id.

import { showActions } from "./actions.js";
import { chosenAgent, showAgents } from "./agents.js";
import { change, draftOf, giveBack, isGone, move, showDraft, unedited } from "./drafts.js";
import { uploads } from "./files.js";
import { beginTurn, showHistory, showUndone } from "./log.js";
import { ask, clearCards } from "./pauses.js";
import { revise } from "./remembered.js";
import { address, listSessions, markOpen, markStarted } from "./sessions.js";
import { account, patiently, report } from "./shared/account.js";
import { failure, request, sessionPath, sleep } from "./shared/api.js";
import { $, notify } from "./shared/dom.js";
import { offerFocus } from "./shared/guard.js";
import { follow } from "./stream.js";
import { PAGE, readSession } from "./transcript.js";

const LOST =
  "The server does not have this session: it was lost or erased, or is another user's. " +
  "The agent remembers none of it, and your next message starts afresh.";
const CHANGED = "This session changed elsewhere, so nothing was sent. It is now up to date.";
const RECONNECTING = "The connection broke. Reconnecting…";
const POLL_MS = 2000;

/** Leaving it stops its reading, so that late replies draw nothing. Its turn goes on. */
export let chat;
/** By session, the request that last started a turn. Until it is answered, none can be seen. */
const starting = new Map();

function randomId() {
  const bytes = crypto.getRandomValues(new Uint8Array(18));
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

const maySend = () => chat.state === "ready" || (chat.state === "paused" && Boolean(chat.draft.editing));

function redraw() {
  const isRunning = chat.state === "running";
  $("log").dataset.state = chat.state;
  $("log").ariaBusy = isRunning;
  $("send").disabled = !maySend();
  if ($("send").hidden !== isRunning) [$("send").hidden, $("stop").hidden] = [isRunning, !isRunning];
  showActions(chat);
  if (account.known) showAgents(chat);
}

function setState(state) {
  chat.state = state;
  redraw();
}

function settle({ turn, approvals }) {
  const { own } = Object.assign(chat, { turn, approvals });
  if (own.editing && own.editing.at !== turn) {
    // Its warning is out of date. The text stays, as a new message.
    change(own, { text: [own.text, own.editing.text].filter(Boolean).join("\n"), editing: null });
  }
  setState(approvals.length ? "paused" : "ready");
  ask(approvals, own, (answers) => send({ approvals: answers }));
  if (approvals.some(({ role }) => role)) awaitDecision(approvals);
}

async function awaitDecision(approvals) {
  const { id, signal, turn } = chat;
  const isWaiting = () => !signal.aborted && chat.state === "paused" && chat.approvals === approvals;
  while ((await sleep(POLL_MS), isWaiting())) {
    const saved = await patiently(() => readSession(id, { signal }), signal).catch(report);
    if (saved === undefined || !isWaiting()) return;
    if (saved?.turn !== turn || JSON.stringify(saved.approvals) !== JSON.stringify(approvals)) return catchUp();
  }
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
  chat = { id, turn: 0, approvals: [], from_turns: [], own, blank, signal: controller.signal, controller };
  Object.assign(chat, { redraw, sendAgain });
  notify("");
  clearCards();
  showHistory(chat, null);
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

/** A message goes back into the box unless the server has it, or may yet save it. */
function accountForSent(own, { turns = [], approvals = [], running, next }) {
  const { sent } = own;
  if (!sent) return;
  const isSent = (number, text) => number === sent.turn && (text ?? "").trim() === sent.text.trim();
  const messages = turns.flatMap((turn) => turn.messages);
  if (sent.turn < next || messages.some(({ turn, role, content }) => role === "user" && isSent(turn, content))) {
    if (!approvals.length && !running) change(own, { sent: null }); // a pause may yet be dropped
  } else if (!(running && isSent(running.turn, running.prompt))) {
    giveBack(own);
  }
}

/** Shows what the server has, and joins its running turn. `problem` is what led to asking. */
async function load(problem) {
  const { id, signal, own, turn: known } = chat;
  const read = () => readSession(id, { signal, limit: PAGE });
  let saved;
  try {
    await starting.get(id);
    saved = await (problem?.unsent ? read() : patiently(read, signal));
    signal.throwIfAborted();
  } catch (error) {
    if (signal.aborted) return;
    if (problem?.unanswered && own.sent?.turn === known + 1) giveBack(own);
    if (problem?.unsent) settle(chat); // the screen is still true, and expect_turn guards the session
    else setState("failed");
    return report(problem?.unsent ? problem : error);
  }
  const { turn = 0, approvals = [], from_turns = [], agent, running, last_error } = saved ?? {};
  accountForSent(own, saved ?? {});
  if (problem?.unanswered && (running || turn > known)) problem = null; // it had arrived
  if (!saved && (known || !problem || problem.code === "not_found")) {
    problem = { code: "lost", message: LOST };
  } else if (problem?.code === "turn_mismatch") {
    problem.message = CHANGED;
  } else if (problem?.code === "approval_pending" && approvals.some(({ role }) => role)) {
    problem = null; // the server keeps these answers until the others are in
  }
  if (!saved) setBegun(false);
  revise(id, saved);
  Object.assign(chat, { turn, from_turns, agent });
  showHistory(chat, saved);
  if (last_error) showUndone(last_error);
  if (problem ?? last_error) report(problem ?? last_error);
  if (running) await watch(begin(running.turn, running));
  else settle({ turn, approvals });
}

function begin(turn, input) {
  clearCards();
  const begun = beginTurn(turn, input);
  chat.running = turn;
  setState("running");
  return begun;
}

async function watch({ view, undo }, response) {
  const { id, signal, own } = chat;
  const onFrame = (frame) => view.showFrame(frame);
  const onConnection = (works) => {
    if (!works) notify(RECONNECTING);
    else if ($("notice").textContent === RECONNECTING) notify("");
  };
  let reply;
  try {
    reply = await follow(chat, view.number, response, { onFrame, onConnection });
  } catch (error) {
    if (!error.undone) await sleep(1000); // the turn may go on, and be joined and refused again
    if (signal.aborted) return;
    undo();
    listSessions();
    setState("loading");
    return load(error);
  }
  listSessions();
  if (!reply) return load();
  if (!reply.approvals.length) change(own, { sent: null });
  if (reply.warnings) notify(reply.warnings.join(" "));
  view.showEnding(reply);
  settle(reply);
  // Only the transcript says whose each file is, and how far back the chat can go now.
  const saved = await patiently(() => readSession(id, { signal }), signal).catch(report);
  if (!saved || signal.aborted) return;
  if (saved.turns[0]?.turn !== view.number) return saved.turn > chat.turn && catchUp();
  view.complete(saved.turns[0]);
  chat.from_turns = saved.from_turns;
  redraw();
}

/** Not aborted on leaving the chat, which would lose a message that is still on its way. */
async function start(id, turn, { files = [], ...input }) {
  const body = { ...input, session_id: id, expect_turn: turn, background: true, stream: true };
  if (files.length) body.files = await uploads(id, files);
  // A browser sends a request again by itself when a connection closes before the answer.
  return request("POST", "invocations", { body, headers: { "Idempotency-Key": randomId() } });
}

async function send(input) {
  const { id, signal, own, blank } = chat;
  const [turn, user] = [chat.turn + 1, account.user];
  notify("");
  const begun = begin(turn, input);
  offerFocus($("prompt"));
  const started = start(id, turn, { ...input, agent: chat.agent });
  starting.set(id, started.then(() => {}, () => {}));
  let response;
  try {
    response = await started;
  } catch (error) {
    error.unsent = true;
    error.unanswered = !error.code || (error.code === "http" && error.status > 500);
    if (own.sent?.turn === turn && (!error.unanswered || signal.aborted)) giveBack(own);
    if (signal.aborted) {
      if (turn === 1) move(own, blank); // no list has this chat
      if (user === account.user) notify(`A message in the chat that you left was not sent. ${error.message}`);
      return;
    }
    begun.undo();
    return load(error);
  }
  markStarted(id);
  if (signal.aborted) response.body.cancel();
  else await watch(begun, response);
}

const asPrompt = (text) => (text.trim() ? text : null);

export function submit() {
  const { text, files, editing } = chat.draft;
  if (!(text.trim() || files.length)) return;
  if (!maySend()) return chat.state === "paused" && notify("The agent is waiting for an answer. Your message stays here.");
  if (files.some(isGone)) {
    const message = `A reload does not keep files. Attach "${files.find(isGone).name}" again, or remove it.`;
    return report(failure({ code: "unreadable", message }));
  }
  if (chat.draft === chat.blank) chat.agent = chosenAgent(chat);
  setBegun(true);
  change(chat.own, { ...unedited(chat.own), sent: { text, files, editing, turn: chat.turn + 1 } });
  send({ prompt: asPrompt(text), files, from_turn: editing?.from_turn });
}

function sendAgain({ prompt: { text, files }, parent }) {
  if (chat.state !== "ready" && chat.state !== "paused") return;
  change(chat.own, { sent: null });
  send({ prompt: asPrompt(text), files, from_turn: parent });
}

export async function stop() {
  const { id, running: turn, state } = chat;
  if (state !== "running") return;
  await starting.get(id);
  if (chat.id === id && chat.state !== "running") return; // it was refused
  request("POST", `${sessionPath(id)}/cancel`, { body: { turn } }).catch(report);
}
