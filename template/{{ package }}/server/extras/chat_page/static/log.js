// Draws the conversation. Strings become text nodes; the page's policy forbids parsing HTML.

import { $, element, pretty } from "./dom.js";
import { fileList } from "./files.js";
import { markdownView } from "./markdown.js";

const log = $("log");
const calls = new Map(); // the latest tool call with each id
let said = []; // the running turn's passages, each with the text that was sent for it
const UNFINISHED = {
  length: "The reply was cut off at the model's output limit.",
  content_filter: "The model provider's filter stopped the reply.",
  refusal: "The model refused to answer.",
};

/** Keeps the end in view, unless the reader has scrolled up. */
let following = true;
log.onscroll = () => (following = log.scrollHeight - log.scrollTop - log.clientHeight < 60);
const follow = () => following && (log.scrollTop = log.scrollHeight);
new MutationObserver(follow).observe(log, { childList: true, subtree: true });
new ResizeObserver(follow).observe(log);

const json = (value) => element("pre", {}, pretty(value));

/** Returns a function that takes back whatever is drawn from now on. */
export function beginTurn() {
  said = [];
  log.dataset.doing = "Working…";
  const count = log.children.length;
  return () => [...log.children].slice(count).forEach((node) => node.remove());
}

export function showPrompt(session, text, files) {
  following = true;
  if (text?.trim()) log.append(element("p", { className: "user", dir: "auto" }, text));
  if (files?.length) log.append(fileList(session, files));
}

export function showToolFiles(session, { role, tool_call_id, files }) {
  if (!files || role === "user") return;
  const list = fileList(session, files);
  list.classList.add("offered");
  if (calls.has(tool_call_id)) calls.get(tool_call_id).after(list);
  else log.append(list);
}

function showText(text) {
  if (!said.length || log.lastElementChild !== said.at(-1).node) {
    said.push({ ...markdownView(), text: "" });
    log.append(said.at(-1).node);
  }
  const last = said.at(-1);
  last.drawSoon((last.text += text));
}

function showReasoning(text) {
  if (!log.lastElementChild?.matches(".reasoning")) {
    const parts = [element("summary", {}, "Reasoning"), element("p", { dir: "auto" })];
    log.append(element("details", { className: "reasoning" }, ...parts));
  }
  log.lastElementChild.lastChild.append(text);
}

/** The line beside a tool's name: its progress, and then its result. */
function showStatus(id, text) {
  const line = calls.get(id)?.querySelector("summary span");
  if (line) line.textContent = text;
  log.dataset.doing = line ? "Working…" : text;
}

/** A filter changes one passage at a time, so look for the one that leaves the rest as is. */
function replaceText(whole) {
  if (!said.length) return showText(whole);
  const joined = (from, to) => said.slice(from, to).map(({ text }) => text).join("");
  const rest = (index) => whole.slice(joined(0, index).length);
  const fits = (_, index) => whole.startsWith(joined(0, index)) && rest(index).endsWith(joined(index + 1));
  let index = said.findLastIndex(fits);
  if (index < 0) {
    for (const passage of said) passage.text = "";
    index = said.length - 1;
  }
  said[index].text = rest(index).slice(0, rest(index).length - joined(index + 1).length);
  drawAll();
}

const drawAll = () => said.forEach(({ draw, text }) => draw(text));

export function showFrame(frame) {
  if (typeof frame === "string") {
    showText(frame);
  } else if (frame.type === "replace") {
    replaceText(frame.text);
  } else if (frame.type === "reasoning") {
    showReasoning(frame.text);
  } else if (frame.type === "progress") {
    showStatus(frame.id, frame.message);
  } else if (frame.type === "speaker") {
    log.append(element("div", { className: "speaker", dir: "auto" }, frame.name));
  } else if (frame.type === "tool_call") {
    const summary = element("summary", {}, element("code", {}, frame.tool), element("span", {}));
    calls.set(frame.id, element("details", { className: "tool" }, summary, json(frame.arguments)));
    log.append(calls.get(frame.id));
  } else if (frame.type === "tool_result") {
    showStatus(frame.id, frame.result.slice(0, 200));
    calls.get(frame.id)?.append(element("pre", { className: "result" }, frame.result));
  }
}

/** What only the saved reply tells. */
export function showEnding({ result, output, finish_reason, tool_calls }) {
  drawAll();
  for (const { id, arguments: values } of tool_calls) {
    calls.get(id)?.children[1].replaceWith(json(values)); // an approver may have changed them
  }
  if (output !== null && !(typeof output === "string" && result.includes(output))) {
    const shown = element("pre", {}, typeof output === "string" ? output : pretty(output));
    log.append(element("figure", { className: "output" }, element("figcaption", {}, "Output"), shown));
  }
  if (UNFINISHED[finish_reason]) {
    log.append(element("div", { className: "note", role: "note" }, UNFINISHED[finish_reason]));
  }
}

export function showHistory(session, messages) {
  log.replaceChildren();
  calls.clear();
  said = [];
  following = true;
  for (const message of messages) {
    const { role, content, files, tool_calls = [], tool_call_id } = message;
    if (role === "user") showPrompt(session, content, files);
    else if (role === "tool") showFrame({ type: "tool_result", id: tool_call_id, result: content });
    else if (content) showFrame(content);
    for (const call of tool_calls) showFrame({ type: "tool_call", ...call });
    showToolFiles(session, message);
  }
}
