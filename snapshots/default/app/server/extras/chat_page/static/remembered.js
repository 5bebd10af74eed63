// This browser's own chats, for a server that lists none.

import { readSession } from "./transcript.js";

const NAME = `agent-chats ${location.pathname}`;
const all = () => JSON.parse(localStorage.getItem(NAME)) ?? [];
const keep = (chats) => localStorage.setItem(NAME, JSON.stringify(chats));
const others = (id) => all().filter((chat) => chat.session_id !== id);

export const forget = (id) => keep(others(id));

/** Puts the chat first. The next listing reads its title. */
export function remember(id) {
  const known = all().find((chat) => chat.session_id === id);
  keep([{ ...known, session_id: id, status: "running" }, ...others(id)]);
}

/** Takes a session as the server has it, or null if it is gone. */
export function revise(id, saved) {
  if (!saved) return forget(id);
  const status = saved.running ? "running" : saved.approvals.length ? "paused" : "idle";
  keep(all().map((chat) => (chat.session_id === id ? { ...chat, title: saved.title, status } : chat)));
}

/** Asks only after those that were running, since each takes a request. */
export async function remembered(signal) {
  const running = all().filter((chat) => chat.status === "running");
  await Promise.all(running.map(async ({ session_id: id }) => revise(id, await readSession(id, { signal }))));
  return all();
}
