// Draws the conversation. Strings become text nodes; the page's policy forbids parsing HTML.

const log = document.getElementById("log");
const waiting = new Map(); // tool calls with no result yet, by id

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

const json = (value) => element("pre", {}, JSON.stringify(value, null, 2));

/** Returns a function that takes back whatever is drawn from now on. */
export function mark() {
  const count = log.children.length;
  return () => [...log.children].slice(count).forEach((node) => node.remove());
}

export function showPrompt(text) {
  following = true;
  log.append(element("p", { className: "user", dir: "auto" }, text));
}

export function showFrame(frame) {
  if (typeof frame === "string") {
    if (!log.lastElementChild?.matches(".assistant")) {
      log.append(element("p", { className: "assistant", dir: "auto" }));
    }
    log.lastElementChild.append(frame);
  } else if (frame.type === "tool_call") {
    const summary = element("summary", {}, element("code", {}, frame.tool));
    waiting.set(frame.id, element("details", { className: "tool" }, summary, json(frame.arguments)));
    log.append(waiting.get(frame.id));
  } else if (frame.type === "tool_result") {
    const call = waiting.get(frame.id);
    call?.firstChild.append(element("span", {}, frame.result.slice(0, 200)));
    call?.append(element("pre", { className: "result" }, frame.result));
    waiting.delete(frame.id);
  }
}

export function showHistory(messages) {
  log.replaceChildren();
  waiting.clear();
  following = true;
  for (const { role, content, tool_calls = [], tool_call_id } of messages) {
    if (role === "user") showPrompt(content);
    else if (role === "tool") showFrame({ type: "tool_result", id: tool_call_id, result: content });
    else if (content) showFrame(content);
    for (const call of tool_calls) showFrame({ type: "tool_call", ...call });
  }
}

/** Asks about each call. The server takes the answers together, so they wait for the last. */
export function askApprovals(approvals, onAnswers) {
  const answers = [];
  const cards = approvals.map(({ id, tool, arguments: values }) => {
    const decide = (approved) => () => {
      answers.push({ id, approved });
      card.remove();
      if (answers.length === approvals.length) onAnswers(answers);
      else cards.find((other) => other.isConnected).focus();
    };
    const card = element(
      "div",
      { className: "approval", role: "group", ariaLabel: `Run ${tool}?`, tabIndex: -1 },
      element("p", {}, "The agent wants to run ", element("code", {}, tool)),
      Object.keys(values).length ? json(values) : "",
      element("button", { className: "primary", onclick: decide(true) }, "Approve"),
      element("button", { onclick: decide(false) }, "Deny"),
    );
    return card;
  });
  log.append(...cards);
  cards[0]?.focus(); // not its button, which someone still typing would press
}
