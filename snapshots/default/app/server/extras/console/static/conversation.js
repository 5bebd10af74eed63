// One conversation as its user saw it, with their ratings and the attempts that failed.

import { link, routeOf } from "./address.js";
import { counted, when } from "./figures.js";
import { offerButton } from "./offers.js";
import { badge, facts, folded, heading, note, row, said, verbatim } from "./parts.js";
import { report } from "./shared/account.js";
import { request } from "./shared/api.js";
import { button, element } from "./shared/dom.js";
import { download } from "./shared/downloads.js";
import { markdownView } from "./shared/markdown.js";

const PAGE = 20;
const between = (first, last) => Array.from({ length: last - first + 1 }, (_, index) => first + index);

function fileButton(whose, { id, name }, signal) {
  const save = async () => download(name, await (await request("GET", routeOf(whose, `/files/${id}`), { signal })).blob());
  return button(name, () => save().catch(report), { ariaLabel: `Download ${name}` });
}

function reply(text) {
  const { node, draw } = markdownView();
  draw(text);
  return node;
}

function message({ role, content, tool_calls: calls = [], files = [] }, whose, signal) {
  const text = { user: () => said(content, "user"), assistant: () => reply(content), tool: () => folded("Result", () => [verbatim(content)]) };
  const call = ({ tool, arguments: given, decided_by: by }) => folded(`Calls ${tool}${by ? `, decided by ${by}` : ""}`, () => [verbatim(given)]);
  const attached = files.length ? [row(...files.map((file) => fileButton(whose, file, signal)))] : [];
  return [...(content ? [text[role]()] : []), ...calls.map(call), ...attached];
}

function section(label, address, marks, ...children) {
  const title = row(element("h3", {}, label), ...marks, link("Steps", { view: "turn", ...address }));
  title.lastChild.ariaLabel = `Steps of ${label.toLowerCase()}`;
  return element("section", { className: "turn", ariaLabel: label }, title, ...children);
}

/** All that has this turn's number: the attempts that failed, and then the one that was saved. */
function numbered(turn, page, whose, signal) {
  const isOwn = (other) => other.turn === turn;
  const failure = ({ attempt, started_at, error }) =>
    section(`Failed turn ${turn}`, { ...whose, turn, attempt }, [badge(error.code, "failed")], facts(when(started_at)), said(error.message));
  const failures = page.failed_attempts.filter(isOwn).map(failure);
  if (turn > page.turn) return failures;
  const [outline, { rating, comment } = {}] = [page.turns.find(isOwn), page.feedback.find(isOwn)];
  const body = page.messages.filter(isOwn).flatMap((each) => message(each, whose, signal));
  if (!outline) body.push(note("No longer part of the conversation: it was replaced or deleted."));
  if ((outline?.output ?? null) !== null) body.push(verbatim(outline.output));
  if (outline?.finish_reason && outline.finish_reason !== "stop") body.push(facts(`Ended with: ${outline.finish_reason}`));
  if (comment) body.push(element("blockquote", {}, facts("The user's comment"), said(comment)));
  return [...failures, section(`Turn ${turn}`, { ...whose, turn }, rating ? [badge(`rated ${rating}`)] : [], ...body)];
}

function stillOpen({ running, approvals }) {
  const waits = ({ tool, role }) => note(element("code", {}, tool), ` waits for ${role ? `the role “${role}”` : "the user"}.`);
  const runs = running ? [note(`Turn ${running.turn} is running, since ${when(running.started_at)}.`)] : [];
  return [...(running?.prompt ? [said(running.prompt, "user")] : []), ...runs, ...approvals.map(waits)];
}

export async function conversation({ user, session }, { load, signal }) {
  const whose = { user, session };
  const readPage = (before) => load(routeOf(whose, "", { limit: PAGE, before }));
  // The numbers between a turn and its parent are those of turns that it replaced.
  const numbersOf = (page) => page.turns.flatMap(({ parent, turn }) => between(parent + 1, turn));
  const draw = (page, numbers) => numbers.flatMap((turn) => numbered(turn, page, whose, signal));
  const last = await readPage();
  const later = between((last.turns.at(-1)?.turn ?? last.turn) + 1, last.turn + 1);
  const turns = element("div", { className: "stack" }, ...draw(last, [...numbersOf(last), ...later]));
  let before = last.next;

  async function readEarlier() {
    earlier.disabled = true;
    const page = await readPage(before).finally(() => (earlier.disabled = false));
    turns.prepend(...draw(page, numbersOf(page)));
    earlier.hidden = !(before = page.next);
    turns.querySelector("a").focus();
  }

  const earlier = button("Show earlier turns", () => readEarlier().catch(report), { hidden: !before });
  const about = [link(last.user, { view: "conversations", user: last.user }), last.agent, session, counted(last.turn, "turn")];
  return [
    heading(last.title || session),
    facts(...about, link("Erase this user", { view: "erase", user: last.user })),
    row(...last.downloads.map((offer) => offerButton(offer, whose, signal)), earlier),
    turns,
    ...stillOpen(last),
  ];
}
