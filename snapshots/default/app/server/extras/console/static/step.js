// What one step was given, and what came back.

import { counted } from "./figures.js";
import { captioned, facts, folded, note, said, verbatim } from "./parts.js";
import { copyButton, element, pretty } from "./shared/dom.js";

/** In a long request the latest messages are the ones looked for. */
const UNFOLDED = 8;

function part(given) {
  if (given.type === "text") return said(given.content);
  if (given.type === "reasoning") return captioned("Reasoning", said(given.content));
  if (given.type === "tool_call") return captioned(`Calls ${given.name}`, verbatim(given.arguments));
  if (given.type === "tool_call_response") return verbatim(given.response);
  if (given.type === "file") return captioned("File", verbatim(given.file_id));
  return verbatim(given.content);
}

const message = ({ role, parts }) =>
  element("div", { className: "message" }, element("b", {}, role), element("div", {}, ...parts.map(part)));

function leftOut({ turns, cuts }) {
  const lost = turns ? [`Left the window: ${counted(turns, "earlier turn")}, which the model did not get.`] : [];
  return [...lost, ...cuts].map((text) => element("p", { className: "note left-out" }, text));
}

/** What left the window is marked where it would have been: after the instructions. */
function sent(messages, marks) {
  const first = messages.findIndex(({ role }) => role !== "system" && role !== "developer");
  const instructions = messages.slice(0, Math.max(first, 0));
  const rest = messages.slice(instructions.length);
  const early = rest.slice(0, -UNFOLDED);
  const fold = early.length ? [folded(`${counted(early.length, "more message")} that it got`, () => early.map(message))] : [];
  return [...instructions.map(message), ...marks, ...fold, ...rest.slice(-UNFOLDED).map(message)];
}

const exactly = (label, about, text) => folded(label, () => [facts(about), verbatim(text()), copyButton("Copy", text)]);

function modelCall({ readable, request, reply, refusals, left_out, url }) {
  const { messages = [], tools = [], reply: answer } = readable ?? {};
  return [
    captioned("Sent", ...sent(messages, leftOut(left_out))),
    ...refusals.map(({ status, message: text }) => captioned(`Refused with ${status}`, verbatim(text ?? ""))),
    answer && captioned(`Reply, ended with ${answer.finish_reason}`, message(answer)),
    tools.length > 0 && folded(`${counted(tools.length, "tool")} offered`, () => [verbatim(tools)]),
    request ? exactly("The request as sent", url, () => pretty(request)) : note("The server did not see this call's request."),
    reply && exactly("The reply as received", reply.content_type, () => reply.body ?? reply.base64),
  ].filter(Boolean);
}

export function stepText(step) {
  if (step.kind === "model") return modelCall(step);
  const result = step.result === null ? note("It gave no result.") : captioned("Result", verbatim(step.result));
  return [captioned("Arguments", verbatim(step.arguments ?? {})), result];
}
