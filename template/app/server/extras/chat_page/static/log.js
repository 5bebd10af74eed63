// Draws the conversation. Strings become text nodes; the page's policy forbids parsing HTML.

const log = document.getElementById("log");
const calls = new Map(); // the latest tool call with each id
let said = []; // the running turn's paragraphs, each with the text that was sent for it
const UNFINISHED = {
  length: "The reply was cut off at the model's output limit.",
  content_filter: "The model provider's filter stopped the reply.",
  refusal: "The model refused to answer.",
};

export function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

/** Keeps the end in view, unless the reader has scrolled up. */
let following = true;
log.onscroll = () => (following = log.scrollHeight - log.scrollTop - log.clientHeight < 60);
const follow = () => following && (log.scrollTop = log.scrollHeight);
new MutationObserver(follow).observe(log, { childList: true, subtree: true });
new ResizeObserver(follow).observe(log);

export const pretty = (value) => JSON.stringify(value, null, 2);
const json = (value) => element("pre", {}, pretty(value));

/** Returns a function that takes back whatever is drawn from now on. */
export function beginTurn() {
  said = [];
  const count = log.children.length;
  return () => [...log.children].slice(count).forEach((node) => node.remove());
}

export function showPrompt(text) {
  following = true;
  log.append(element("p", { className: "user", dir: "auto" }, text));
}

function showText(text) {
  if (!said.length || log.lastElementChild !== said.at(-1).node) {
    said.push({ node: element("p", { className: "assistant", dir: "auto" }), text: "" });
    log.append(said.at(-1).node);
  }
  const last = said.at(-1);
  last.node.append(last.text ? text : text.replace(/^\n+/, ""));
  last.text += text;
}

/** A filter changes one paragraph at a time, so look for the one that leaves the rest as is. */
function replaceText(whole) {
  const joined = (from, to) => said.slice(from, to).map(({ text }) => text).join("");
  const rest = (index) => whole.slice(joined(0, index).length);
  const fits = (_, index) => whole.startsWith(joined(0, index)) && rest(index).endsWith(joined(index + 1));
  let index = said.findLastIndex(fits);
  if (index < 0) {
    for (const paragraph of said) paragraph.text = "";
    index = said.length - 1;
  }
  said[index].text = rest(index).slice(0, rest(index).length - joined(index + 1).length);
  for (const { node, text } of said) node.textContent = text.replace(/^\n+/, "");
}

export function showFrame(frame) {
  if (typeof frame === "string") {
    showText(frame);
  } else if (frame.type === "replace") {
    replaceText(frame.text);
  } else if (frame.type === "speaker") {
    log.append(element("div", { className: "speaker", dir: "auto" }, frame.name));
  } else if (frame.type === "tool_call") {
    const summary = element("summary", {}, element("code", {}, frame.tool));
    calls.set(frame.id, element("details", { className: "tool" }, summary, json(frame.arguments)));
    log.append(calls.get(frame.id));
  } else if (frame.type === "tool_result") {
    const call = calls.get(frame.id);
    call?.firstChild.append(element("span", {}, frame.result.slice(0, 200)));
    call?.append(element("pre", { className: "result" }, frame.result));
  }
}

/** What only the saved reply tells. */
export function showEnding({ result, output, finish_reason, tool_calls }) {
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

export function showHistory(messages) {
  log.replaceChildren();
  calls.clear();
  said = [];
  following = true;
  for (const { role, content, tool_calls = [], tool_call_id } of messages) {
    if (role === "user") showPrompt(content);
    else if (role === "tool") showFrame({ type: "tool_result", id: tool_call_id, result: content });
    else if (content) showFrame(content);
    for (const call of tool_calls) showFrame({ type: "tool_call", ...call });
  }
}
