// The turns on screen. It keeps the end in view, and loads older turns when the top comes near.

import { patiently, report } from "./shared/account.js";
import { $, button, element } from "./shared/dom.js";
import { PAGE, readSession } from "./transcript.js";
import { note, TurnView } from "./turn.js";

const log = $("log");
const older = button("Show earlier messages", showOlder, { id: "older" });
/** Its `id`, the `signal` that ends its reading, the `next` page, and its `calls` by id. */
let shown;
/** The views, oldest first. */
export let turns = [];
/** Tells of `older` turns. */
export const pages = new EventTarget();

let following = true;
log.onscroll = () => (following = log.scrollHeight - log.scrollTop - log.clientHeight < 60);
const follow = () => following && (log.scrollTop = log.scrollHeight);
new MutationObserver(follow).observe(log, { childList: true, subtree: true });
new ResizeObserver(follow).observe(log);
const top = new IntersectionObserver((seen) => seen.at(-1).isIntersecting && showOlder(), {
  root: log,
  rootMargin: "400px",
});

function draw(saved, calls) {
  return saved.map((turn) => {
    const view = new TurnView(shown.id, turn.turn, calls);
    view.showSaved(turn);
    return view;
  });
}

function offerOlder(next) {
  shown.next = next;
  top.disconnect();
  if (!next) return older.remove();
  log.prepend(older);
  top.observe(older);
}

export function showHistory({ id, signal }, saved) {
  shown = { id, signal, calls: new Map() };
  turns = draw(saved?.turns ?? [], shown.calls);
  following = true;
  log.replaceChildren(...turns.map(({ node }) => node));
  offerOlder(saved?.next);
}

async function showOlder() {
  const asked = shown;
  const { id, signal, next: before } = asked;
  if (!before) return;
  asked.next = null; // one page at a time
  const saved = await patiently(() => readSession(id, { signal, before, limit: PAGE }), signal).catch(report);
  if (asked !== shown) return;
  if (!saved) return (asked.next = before);
  const fromEnd = log.scrollHeight - log.scrollTop;
  const added = draw(saved.turns, new Map());
  for (const view of turns) for (const result of view.orphans.splice(0)) added.at(-1)?.showResultMessage(result);
  turns = [...added, ...turns];
  older.after(...added.map(({ node }) => node));
  offerOlder(saved.next);
  pages.dispatchEvent(new Event("older"));
  log.scrollTop = log.scrollHeight - fromEnd;
}

/** Gives the turn's view, and a function that puts the screen back as it was. */
export function beginTurn(number, { prompt, files, from_turn = Infinity }) {
  const view = new TurnView(shown.id, number, shown.calls);
  const leftOut = turns.filter((other) => other.number > from_turn);
  for (const { node } of leftOut) node.remove();
  log.querySelector(".undone")?.remove();
  turns = [...turns.filter((other) => !leftOut.includes(other)), view];
  view.showPrompt(prompt, files);
  log.dataset.doing = "Working…";
  log.append(view.node);
  following = true;
  const undo = () => {
    view.node.replaceWith(...leftOut.map(({ node }) => node));
    turns = [...turns.filter((other) => other !== view), ...leftOut];
  };
  return { view, undo };
}

/** The calls of a failed turn that the conversation does not keep. */
export function showUndone({ tool_calls = [] }) {
  const isKept = ({ id, tool }) => turns.at(-1)?.ran.includes(tool) && turns.at(-1).node.contains(shown.calls.get(id));
  const view = new TurnView(shown.id, 0, new Map());
  for (const call of tool_calls.filter((call) => !isKept(call))) {
    view.showFrame({ ...call, type: "tool_call" });
    view.showFrame({ ...call, type: "tool_result", result: call.result ?? "It had not ended." });
  }
  if (!view.calls.size) return;
  const said = note("The turn was undone, but these had already run. The agent does not remember them.");
  log.append(element("section", { className: "turn undone" }, said, ...view.node.children));
}
