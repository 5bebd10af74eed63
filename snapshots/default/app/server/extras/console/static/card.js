// One call that waits for a manager. Its height never changes by itself, so no other card moves.

import { link } from "./address.js";
import { edit, editsOf } from "./edits.js";
import { when } from "./figures.js";
import { captioned, facts, row, said, verbatim } from "./parts.js";
import { report } from "./shared/account.js";
import { request } from "./shared/api.js";
import { button, element, pretty } from "./shared/dom.js";
import { argumentsIn, onEnter } from "./shared/fields.js";

const GONE = "No longer waiting: it was decided elsewhere, or withdrawn.";
const UNHEARD = "No answer came, so this may not be decided. Try again: it cannot run twice.";

function verdictOn(body, status) {
  if (!body.approved) return body.reason ? `Denied: ${body.reason}` : "Denied.";
  const approved = body.arguments ? "Approved with your arguments." : "Approved.";
  return status === "paused" ? `${approved} It runs once the turn's other calls are answered.` : approved;
}

function circumstances(call, caller) {
  const { user, session_id: session } = call;
  const whole = caller.roles.includes("operator") && link("Conversation", { view: "conversation", user, session });
  return [
    element("h3", {}, element("code", {}, call.tool), " for ", element("bdi", {}, user)),
    facts(when(call.asked_at), `agent ${call.agent}`, `needs ${call.role}`, whole),
    ...(call.prompt ? [captioned("The user wrote", said(call.prompt))] : []),
    ...(call.text ? [captioned("The agent said", said(call.text))] : []),
    ...("question" in call ? [captioned("The agent asks", verbatim(call.question))] : []),
  ];
}

export function card(call, { caller, signal }) {
  const [proposed, entered] = [pretty(call.arguments), editsOf(call.id)];
  const field = (name, tag, properties, value = "") => {
    const oninput = ({ target }) => edit(call.id, { [name]: target.value });
    return element(tag, { ...properties, value: entered[name] ?? value, oninput });
  };
  const editor = field("edited", "textarea", { ariaLabel: "Arguments", className: "code", spellcheck: false }, proposed);
  const answer = field("answer", "textarea", { ariaLabel: "Answer", placeholder: "Your answer, if you approve", dir: "auto" });
  const reason = field("reason", "input", { ariaLabel: "Reason", placeholder: "Reason, if you deny", dir: "auto" });
  const verdict = element("p", { className: "verdict", ariaLive: "polite" });
  const shown = captioned("Arguments", verbatim(proposed));
  let phase = "open"; // or sending, decided, gone

  function become(next, text) {
    [phase, verdict.textContent] = [next, text];
    // The card, and not the next one's button, which the next key would press.
    if (phase !== "open" && controls.contains(document.activeElement)) node.focus({ preventScroll: true });
    controls.disabled = phase !== "open";
    node.toggleAttribute("data-decided", phase === "decided" || phase === "gone");
  }

  async function send(body) {
    become("sending", "Sending…");
    try {
      const { status } = await (await request("POST", `approvals/${encodeURIComponent(call.id)}`, { body })).json();
      if (signal.aborted) return;
      edit(call.id, undefined);
      become("decided", verdictOn(body, status));
    } catch (error) {
      if (signal.aborted) return;
      if (["approval_used", "not_found"].includes(error.code)) return become("gone", GONE);
      const isRefused = typeof error.code === "string" && error.code !== "http";
      become("open", isRefused ? `Not decided. ${error.message}` : UNHEARD);
      if (error.code === "unauthenticated") report(error);
    }
  }

  function approve() {
    const body = { approved: true, answer: answer.value.trim() || undefined };
    if (editor.value === proposed || (body.arguments = argumentsIn(editor))) send(body);
  }

  function openEditor() {
    shown.firstChild.textContent = "Arguments as asked";
    shown.after(captioned("Arguments to run with", editor));
    opener.disabled = true;
  }

  const deny = () => send({ approved: false, reason: reason.value.trim() || null });
  const opener = button("Edit", () => {
    openEditor();
    editor.focus();
  });
  const choices = row(button("Approve", approve, { className: "primary" }), button("Deny", deny), reason, opener);
  const controls = element("fieldset", {}, shown, ...("question" in call ? [answer] : []), choices);
  const properties = { className: "approval", role: "group", ariaLabel: `${call.tool} for ${call.user}`, tabIndex: -1 };
  const node = element("div", properties, ...circumstances(call, caller), controls, verdict);
  onEnter(reason, () => reason.value.trim() && deny());
  if (editor.value !== proposed) openEditor();

  /** Whether the server still lists it. */
  function setListed(isListed) {
    if (phase === (isListed ? "gone" : "open")) become(isListed ? "open" : "gone", isListed ? "" : GONE);
  }

  return { node, setListed, isDecided: () => phase === "decided" };
}
