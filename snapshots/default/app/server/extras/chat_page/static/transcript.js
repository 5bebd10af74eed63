// Reads a session, a page of turns at a time.

import { read, sessionPath } from "./shared/api.js";

export const PAGE = 20;

/** Null if the server does not have it. Each of its `turns` gets its own `messages` and `feedback`. */
export async function readSession(id, { signal, ...query } = {}) {
  let saved;
  try {
    saved = await read(`${sessionPath(id)}?${new URLSearchParams({ limit: 1, ...query })}`, { signal });
  } catch (error) {
    if (error.code !== "not_found") throw error;
    return null;
  }
  for (const turn of saved.turns) {
    const isOwn = (other) => other.turn === turn.turn;
    turn.messages = saved.messages.filter(isOwn);
    if (saved.feedback) turn.feedback = saved.feedback.find(isOwn) ?? {};
  }
  return saved;
}
