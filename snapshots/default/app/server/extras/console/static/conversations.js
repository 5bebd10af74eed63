// Finds conversations of all users, a page at a time.

import { link, query } from "./address.js";
import { counted, when } from "./figures.js";
import { anyOf, badge, choiceField, facts, filters, heading, row, state, whoseFields } from "./parts.js";
import { element } from "./shared/dom.js";

const PAGE = 25;

function item({ user, session_id: session, agent, title, turn, updated_at, status, ratings }) {
  const marks = [...(status === "idle" ? [] : [badge(status)]), ...ratings.map((rating) => badge(`rated ${rating}`))];
  const name = link(title || session, { view: "conversation", user, session });
  return element("li", {}, row(name, ...marks), facts(user, agent, counted(turn, "turn"), when(updated_at)));
}

export async function conversations({ user, agent, status, rating, cursor }, { load }) {
  const [view, wanted] = ["conversations", { user, agent, status, rating }];
  const { sessions, next } = await load(`admin/sessions?${query({ ...wanted, cursor, limit: PAGE })}`);
  const fields = [
    ...(await whoseFields(wanted, load)),
    choiceField("Status", "status", anyOf(["idle", "running", "paused", "failed"]), status),
    choiceField("Rating", "rating", anyOf(["up", "down"]), rating),
  ];
  const none = state(next || cursor ? "None on this page matches." : "No conversation matches.");
  return [
    heading("Conversations"),
    filters(view, "Find", ...fields),
    sessions.length ? element("ul", { className: "found" }, ...sessions.map(item)) : none,
    facts(cursor && link("Newest", { view, ...wanted }), next && link("Older", { view, ...wanted, cursor: next })),
  ];
}
