// Asks for approvals and for the answers to questions. What is entered is part of the draft.

import { change } from "./drafts.js";
import { account } from "./shared/account.js";
import { $, button, element, pretty } from "./shared/dom.js";
import { argumentsIn, jsonOf, onEnter } from "./shared/fields.js";
import { offerFocus } from "./shared/guard.js";

const VERDICTS = { Approve: "Approved", Deny: "Denied", Answer: "Answered", Decline: "Declined" };
const row = (...children) => element("div", { className: "row" }, ...children);
const title = (...children) => element("p", { dir: "auto" }, ...children);
const wants = ({ tool }) => title("The agent wants to run ", element("code", {}, tool));
const argumentsOf = (pause) => element("pre", { hidden: !Object.keys(pause.arguments).length }, pretty(pause.arguments));

function approval(pause, { entered, enter, choice }) {
  const proposed = pretty(pause.arguments);
  const shown = argumentsOf(pause);
  const editor = element("textarea", { ariaLabel: "Arguments", className: "code", spellcheck: false });
  const reason = element("input", { ariaLabel: "Reason", placeholder: "Reason, if you deny" });
  [editor.value, reason.value] = [entered.edited ?? proposed, entered.reason ?? ""];
  editor.oninput = () => enter({ edited: editor.value, decided: null });
  reason.oninput = () => enter({ reason: reason.value, decided: entered.decided === "Deny" ? "Deny" : null });
  const approve = choice("Approve", "primary", () => {
    if (editor.value === proposed) return { approved: true };
    const edited = argumentsIn(editor);
    return edited && { approved: true, arguments: edited };
  });
  const deny = choice("Deny", "", () => ({ approved: false, reason: reason.value.trim() || null }));
  const edit = button("Edit", () => {
    shown.replaceWith(editor);
    edit.disabled = true;
    editor.focus();
    enter({ decided: null });
  });
  edit.disabled = "edited" in entered;
  onEnter(reason, () => reason.value.trim() && deny.click());
  const needs = pause.role ? [title(`It needs the role “${pause.role}”. Without sign-in, you have every role.`)] : [];
  return element("div", { ariaLabel: `Run ${pause.tool}?` }, wants(pause), ...needs, edit.disabled ? editor : shown, row(approve, deny, reason, edit));
}

function question({ question: asked, tool }, { entered, enter, choice }) {
  const field = element("textarea", { ariaLabel: "Answer", placeholder: "Your answer", dir: "auto", rows: 1 });
  const isJson = element("input", { type: "checkbox" });
  const guess = () => (isJson.checked = entered.isJson ?? field.value.trimStart().startsWith("{"));
  field.value = entered.text ?? "";
  guess();
  field.oninput = () => {
    enter({ text: field.value, decided: null });
    guess();
  };
  isJson.onchange = () => enter({ isJson: isJson.checked, decided: null });
  const send = choice("Answer", "primary", () => {
    if (!field.value.trim()) return field.focus();
    const answer = isJson.checked ? jsonOf(field, (value) => value !== null, "This is no JSON answer.") : field.value;
    return answer === undefined ? null : { answer };
  });
  onEnter(field, () => send.click());
  // A denied call does not run again, so its tool would never hear the no.
  const isByTool = tool !== "interrupt";
  const short = [
    choice("Yes", "", () => ({ approved: true })),
    choice("No", "", () => (isByTool ? { answer: false } : { approved: false })),
    ...(isByTool ? [choice("Decline", "", () => ({ approved: false }))] : []),
  ];
  const shown = typeof asked === "string" ? title(asked) : element("pre", {}, pretty(asked));
  const controls = row(send, element("label", {}, isJson, "as JSON"), row(...short));
  return element("div", { ariaLabel: "Question" }, shown, field, controls);
}

/** Its height is the same once it is answered, so that no other card moves under the pointer. */
function card(pause, entered, { onChange, onDecided, isOneOfMany }) {
  const choices = new Map();
  const verdict = element("p", { className: "verdict", hidden: !isOneOfMany });

  function enter(fields) {
    const { decided } = Object.assign(entered, fields);
    node.toggleAttribute("data-decided", Boolean(decided));
    for (const [label, { control }] of choices) control.ariaPressed = decided ? label === decided : null;
    verdict.textContent = decided ? `${VERDICTS[decided] ?? decided}. You can still change this.` : "Sent when all are answered.";
    onChange();
  }

  function choice(label, className, answer) {
    const decide = () => {
      if (!answer()) return;
      enter({ decided: label });
      onDecided(entered);
    };
    choices.set(label, { answer, control: button(label, decide, { className }) });
    return choices.get(label).control;
  }

  const node = (pause.kind === "question" ? question : approval)(pause, { entered, enter, choice });
  Object.assign(node, { className: "approval", role: "group", tabIndex: -1 }).append(verdict);
  node.onkeydown = ({ target, key, ctrlKey, metaKey }) => {
    // They had only just begun to write when the card took the keyboard.
    if (target === node && [...key].length === 1 && !(ctrlKey || metaKey)) $("prompt").focus();
  };
  enter({});
  return { node, entered, answer: () => ({ id: pause.id, ...choices.get(entered.decided).answer() }) };
}

function awaited(pause, onAnswers) {
  const waits = `Waiting for someone with the role “${pause.role}” to decide. The chat then goes on by itself.`;
  const withdraw = button("Withdraw", () => onAnswers([{ id: pause.id, approved: false }]));
  const properties = { className: "approval", role: "group", ariaLabel: `${pause.tool} waits for ${pause.role}` };
  return element("div", properties, wants(pause), argumentsOf(pause), title(waits), row(withdraw));
}

export function clearCards() {
  for (const node of $("log").querySelectorAll(".approval")) node.remove();
  $("announcement").textContent = "";
}

/** The server takes the answers together, so they wait for the last. */
export function ask(pauses, draft, onAnswers) {
  const own = pauses.filter(({ role }) => !role || account.has_every_role);
  const others = pauses.filter((pause) => !own.includes(pause));
  const entries = Object.fromEntries(own.map(({ id }) => [id, draft.cards?.[id] ?? {}]));
  const onChange = () => change(draft, { cards: own.length ? entries : null });
  const firstOpen = () => cards.find(({ entered }) => !entered.decided)?.node;

  function onDecided(last) {
    // The card, and not a button of it, which the next key would press.
    if (firstOpen()) return firstOpen().focus({ preventScroll: !document.activeElement.matches(":focus-visible") });
    const answers = cards.map(({ answer }) => answer());
    last.decided = null; // should the server refuse them, one is open again
    onChange();
    onAnswers(answers);
  }

  const cards = own.map((pause) => card(pause, entries[pause.id], { onChange, onDecided, isOneOfMany: own.length > 1 }));
  onChange();
  clearCards();
  if (!pauses.length) return;
  $("log").append(...others.map((pause) => awaited(pause, onAnswers)), ...cards.map(({ node }) => node));
  const names = pauses.map(({ tool, kind }) => (kind === "question" ? "a question" : tool)).join(", ");
  $("announcement").textContent = `The agent is waiting for ${own.length ? "your" : "someone else's"} answer: ${names}.`;
  if (firstOpen()) offerFocus(firstOpen());
}
