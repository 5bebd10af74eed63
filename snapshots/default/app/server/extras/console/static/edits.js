// What a manager has entered on the inbox's cards. It lasts as long as the tab, and is one user's.

const NAME = `agent-console ${location.pathname}`;
let kept;

export function keepEditsOf(user) {
  kept = JSON.parse(sessionStorage.getItem(NAME));
  if (kept?.user === user) return;
  dropEdits();
  kept = { user, cards: {} };
}

export function dropEdits() {
  sessionStorage.removeItem(NAME);
  kept = null;
}

export const editsOf = (id) => kept.cards[id] ?? {};

/** With no fields, the card's are forgotten. */
export function edit(id, fields) {
  kept.cards[id] = fields && { ...editsOf(id), ...fields };
  sessionStorage.removeItem(NAME);
  try {
    sessionStorage.setItem(NAME, JSON.stringify(kept));
  } catch {
    // It is too long to store, and lasts until a reload.
  }
}
