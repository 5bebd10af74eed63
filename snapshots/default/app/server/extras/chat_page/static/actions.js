// What can be done with an exchange: edit its message, and copy, regenerate or rate its reply.

import { change, unedited } from "./drafts.js";
import { turns } from "./log.js";
import { ratingButtons } from "./ratings.js";
import { $, button, copyButton, element } from "./shared/dom.js";

const bars = new WeakMap(); // by view, so that a button stays under the pointer and keeps the focus

/** Each is a prompt's turn, and those that answered its pauses. */
function exchanges() {
  const found = [];
  for (const view of turns) {
    if (view.prompt || !found.length) found.push([]);
    found.at(-1).push(view);
  }
  return found;
}

/** What going back to before this turn leaves out. It is `plain` if that is only one reply's text. */
function consequences(first) {
  const later = turns.slice(turns.indexOf(first));
  const count = later.filter((view) => view.prompt).length - 1;
  const tools = [...new Set(later.flatMap((view) => view.ran))].join(", ");
  const more = count === 1 ? " and 1 later exchange" : count ? ` and ${count} later exchanges` : "";
  const ran = tools && ` These tools ran, and what they did elsewhere is not undone: ${tools}.`;
  return { warning: `The reply${more} will be left out.${ran}`, plain: !count && !tools };
}

function edit(chat, first) {
  const { text, files } = chat.own.editing ?? chat.own;
  const editing = { from_turn: first.parent, at: chat.turn, ...consequences(first), text, files };
  change(chat.own, { text: first.prompt.text, files: first.prompt.files, editing });
  chat.redraw();
  $("prompt").focus();
}

export function cancelEdit(chat) {
  change(chat.own, unedited(chat.own));
  chat.redraw();
  $("prompt").focus();
}

function regenerate(chat, first) {
  const { warning, plain } = consequences(first);
  if (plain || confirm(`Regenerate this reply? ${warning}`)) chat.sendAgain(first);
}

function barsOf(chat, view) {
  const own = () => exchanges().find((exchange) => exchange.includes(view));
  const source = () => own().map((each) => each.source).filter(Boolean).join("\n\n");
  if (!bars.has(view)) {
    const className = "when-idle";
    const pencil = button("Edit", () => edit(chat, view), { className, ariaLabel: "Edit prompt" });
    const again = button("Regenerate", () => regenerate(chat, own()[0]), { className });
    const copy = copyButton("Copy reply", source);
    bars.set(view, {
      ofPrompt: element("div", { className: "actions own" }, pencil),
      ofReply: element("div", { className: "actions" }, copy, again),
      copy,
      again,
    });
  }
  return bars.get(view);
}

function place(bar, after) {
  if (!after) bar.remove();
  else if (after !== bar && after.nextSibling !== bar) after.after(bar);
}

/** Only on a change, since a button that is shown anew takes no click for a moment. */
function offer(control, isShown) {
  if (control.hidden !== !isShown) control.hidden = !isShown;
}

export function showActions(chat) {
  const from = chat.own.editing?.from_turn ?? Infinity;
  for (const exchange of exchanges()) {
    const [first, last] = [exchange[0], exchange.at(-1)];
    const goesBack = first.prompt && chat.from_turns.includes(first.parent);
    const isOpen = last === turns.at(-1) && (chat.state === "running" || chat.approvals.length);
    for (const view of exchange) {
      const { ofPrompt, ofReply, copy, again } = barsOf(chat, view);
      const end = exchange.findLast(({ node }) => node.lastChild)?.node.lastChild;
      place(ofPrompt, view === first && goesBack && first.prompt.node);
      place(ofReply, view === last && !isOpen && end);
      if (view.feedback && !ofReply.querySelector(".rating")) ofReply.append(...ratingButtons(view));
      offer(copy, exchange.some(({ source }) => source));
      offer(again, goesBack);
      view.node.classList.toggle("left-out", view.number > from);
    }
  }
}
