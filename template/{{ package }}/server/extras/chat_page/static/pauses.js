// Asks for approvals and for the answers to questions.

import { parse } from "./api.js";
import { $, element, pretty } from "./dom.js";

let cards = new Map(); // by approval id, so that what was typed outlasts a refusal by the server
let onAnswer;

const button = (label, onclick, className = "") => element("button", { className, onclick }, label);
const row = (...children) => element("div", { className: "row" }, ...children);

/** The field's JSON. If it is not of the wanted kind, the field says so and this is undefined. */
function jsonOf(field, isWanted, wanted) {
  try {
    const value = parse(field.value);
    if (isWanted(value)) return value;
  } catch (error) {
    wanted += ` ${error.message}`;
  }
  field.setCustomValidity(wanted);
  field.reportValidity();
  field.addEventListener("input", () => field.setCustomValidity(""), { once: true });
}

function onEnter(field, action) {
  field.onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    action();
  };
}

function approval({ id, tool, arguments: values }) {
  const proposed = pretty(values);
  const shown = element("pre", { hidden: !Object.keys(values).length }, proposed);
  const editor = element("textarea", { ariaLabel: "Arguments", className: "code", value: proposed });
  const reason = element("input", { ariaLabel: "Reason", placeholder: "Reason, if you deny" });
  editor.spellcheck = false;
  const approve = () => {
    if (editor.value === proposed) return onAnswer({ id, approved: true });
    const isObject = (value) => value?.constructor === Object;
    const edited = jsonOf(editor, isObject, "The arguments must be a JSON object.");
    if (edited) onAnswer({ id, approved: true, arguments: edited });
  };
  const deny = () => onAnswer({ id, approved: false, reason: reason.value.trim() || null });
  const edit = button("Edit", () => {
    shown.replaceWith(editor);
    edit.remove();
    editor.focus();
  });
  onEnter(reason, () => reason.value.trim() && deny());
  return element(
    "div",
    { ariaLabel: `Run ${tool}?` },
    element("p", {}, "The agent wants to run ", element("code", {}, tool)),
    shown,
    row(button("Approve", approve, "primary"), button("Deny", deny), reason, edit),
  );
}

function question({ id, question: asked }) {
  const field = element("textarea", { ariaLabel: "Answer", placeholder: "Your answer", dir: "auto" });
  const isJson = element("input", { type: "checkbox" });
  field.rows = 1;
  field.oninput = () => (isJson.checked = field.value.trimStart().startsWith("{"));
  isJson.onchange = () => (field.oninput = null);
  const send = () => {
    if (!field.value.trim()) return field.focus();
    const isValue = (value) => value !== null;
    const answer = isJson.checked ? jsonOf(field, isValue, "This is no JSON answer.") : field.value;
    if (answer !== undefined) onAnswer({ id, answer });
  };
  onEnter(field, send);
  return element(
    "div",
    { ariaLabel: "Question" },
    typeof asked === "string" ? element("p", { dir: "auto" }, asked) : element("pre", {}, pretty(asked)),
    field,
    row(
      button("Answer", send, "primary"),
      element("label", {}, isJson, "as JSON"),
      row(
        button("Yes", () => onAnswer({ id, approved: true })),
        button("No", () => onAnswer({ id, approved: false })),
      ),
    ),
  );
}

function card(pause) {
  const made = (pause.kind === "question" ? question : approval)(pause);
  return Object.assign(made, { className: "approval", role: "group", tabIndex: -1 });
}

/** The server takes the answers together, so they wait for the last. */
export function ask(pauses, onAnswers) {
  const answers = [];
  cards = new Map(pauses.map((pause) => [pause.id, cards.get(pause.id) ?? card(pause)]));
  // Not its button or field, which someone still typing would press or fill.
  const focusNext = () => [...cards.values()].find((other) => other.isConnected)?.focus();
  onAnswer = (answer) => {
    answers.push(answer);
    cards.get(answer.id).remove();
    if (answers.length === pauses.length) onAnswers(answers);
    else focusNext();
  };
  $("log").append(...cards.values());
  focusNext();
}
