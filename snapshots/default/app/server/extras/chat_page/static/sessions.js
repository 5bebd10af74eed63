// The list of chats: which are running or waiting, renaming and deleting.

import { change, draftOf, EMPTY } from "./drafts.js";
import { remember, remembered, revise } from "./remembered.js";
import { account, report } from "./shared/account.js";
import { isPassing, read, request, sessionPath } from "./shared/api.js";
import { $, element, showMenu } from "./shared/dom.js";
import { readSession } from "./transcript.js";

const POLL_MS = 3000;
const STATUS = { running: "Running", paused: "Waiting" };
let rows = new Map();
let listing = new AbortController();
let [pages, timer, current] = [1, 0, null];
/** Whether the server refuses to list them. Null until it has been asked. */
let unlisted = null;

export const address = (id) => `#${new URLSearchParams({ session: id })}`;
/** Tells of the open chat: `deleted`, or `running` each time that the list says so. */
export const list = new EventTarget();

export function markOpen(id) {
  current = id;
  for (const [other, row] of rows) row.firstChild.ariaCurrent = other === id;
}

export function markStarted(id) {
  if (!account.user && unlisted !== false) remember(id);
  listSessions();
}

export function clearSessions() {
  [pages, unlisted] = [1, null];
  listing.abort();
  draw({ sessions: [] });
}

async function fetchAll(signal) {
  if (unlisted) return { sessions: await remembered(signal) };
  const found = { sessions: [], next: "" };
  try {
    for (let count = 0; count < pages && found.next !== null; count++) {
      const { sessions, next } = await read(`sessions?cursor=${found.next}`, { signal });
      Object.assign(found, { sessions: [...found.sessions, ...sessions], next });
    }
  } catch (error) {
    if (error.code !== "forbidden") throw error;
    unlisted = true;
    return fetchAll(signal);
  }
  unlisted = false;
  return found;
}

/** Repeats while the page is in view, if a chat is running or the server could not be reached. */
export async function listSessions() {
  listing.abort();
  clearTimeout(timer);
  if (!account.known) return;
  const { signal } = (listing = new AbortController());
  let isDown = false;
  try {
    const found = await fetchAll(signal);
    signal.throwIfAborted();
    draw(found);
  } catch (error) {
    if (signal.aborted) return;
    isDown = isPassing(error);
    if (!rows.size && error.code && !$("notice").textContent) report(error);
  }
  const isStale = isDown || $("sessions").querySelector(".running");
  if (isStale && !document.hidden) timer = setTimeout(listSessions, POLL_MS);
}

function draw({ sessions, next }) {
  const focused = document.activeElement;
  rows = new Map(sessions.map(({ session_id: id }) => [id, rows.get(id) ?? newRow(id)]));
  for (const { session_id: id, title, status } of sessions) {
    const [link, badge, rename, erase] = rows.get(id).children;
    const name = title || "Untitled";
    if (link.textContent !== name) link.textContent = link.title = name;
    Object.assign(badge, { className: status, textContent: STATUS[status] ?? "" });
    rename.ariaLabel = `Rename ${name}`;
    erase.ariaLabel = `Delete ${name}`;
    if (id === current && status === "running") list.dispatchEvent(new Event("running"));
  }
  const [wanted, shown] = [[...rows.values()], $("sessions").children];
  if (wanted.length !== shown.length || wanted.some((row, index) => row !== shown[index])) {
    $("sessions").replaceChildren(...wanted);
    if ($("sessions").contains(focused)) focused.focus();
  }
  markOpen(current);
  $("unlisted").hidden = !unlisted;
  $("more").hidden = !next;
}

async function rename(id, old) {
  const title = prompt("Name this chat", old)?.trim();
  if (!title || title === old) return;
  await request("PATCH", sessionPath(id), { body: { title } });
  if (unlisted) revise(id, await readSession(id));
}

async function erase(id, title) {
  if (!confirm(`Delete "${title}" for good?`)) return;
  await request("DELETE", sessionPath(id)).catch((error) => {
    if (error.code !== "not_found") throw error;
  });
  if (id === current) list.dispatchEvent(new Event("deleted"));
  change(draftOf(account.user, id), EMPTY);
  revise(id, null);
}

function newRow(id) {
  const link = element("a", { href: address(id), dir: "auto", onclick: () => showMenu(false) });
  const button = (sign, title, act) => {
    const onclick = () => act(id, link.textContent).then(listSessions, report);
    return element("button", { title, onclick }, sign);
  };
  return element("li", {}, link, element("small", {}), button("✎", "Rename", rename), button("×", "Delete", erase));
}

$("more").onclick = () => {
  pages += 1;
  listSessions();
};
document.onvisibilitychange = () => document.hidden || listSessions();
