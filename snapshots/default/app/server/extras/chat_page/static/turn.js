// Draws one turn, from its frames as they come or from its transcript.

import { fileList } from "./files.js";
import { element, pretty } from "./shared/dom.js";
import { markdownView } from "./shared/markdown.js";

const UNFINISHED = {
  length: "The reply was cut off at the model's output limit.",
  content_filter: "The model provider's filter stopped the reply.",
  refusal: "The model refused to answer.",
};
const DENIED = "The user denied this tool call.";

const json = (value) => element("pre", {}, pretty(value));
const asText = (value) => (typeof value === "string" ? value : pretty(value));
export const note = (text) => element("div", { className: "note", role: "note" }, text);

export class TurnView {
  node = element("section", { className: "turn" });
  /** Its `text`, `files` and last `node`, unless the turn answers a pause. */
  prompt = null;
  /** The turn that it went on from, once it is saved, and if its prompt can be sent again. */
  parent = null;
  /** Its `rating` and `comment`, if the server takes them. */
  feedback = null;
  /** The names of the tools that it ran. */
  ran = [];
  /** Results whose calls are on a page that is not loaded yet. */
  orphans = [];
  #said = []; // its passages, each with the text that was sent for it
  #output = null;

  /** `calls` has the latest call with each id, since a result may come in a later turn. */
  constructor(session, number, calls) {
    Object.assign(this, { session, number, calls });
  }

  get source() {
    const texts = [...this.#said.map(({ text }) => text), this.#output];
    return texts.filter(Boolean).map((text) => text.replace(/^\n+|\n+$/g, "")).join("\n\n");
  }

  showPrompt(text, files = []) {
    if (text?.trim()) this.node.append(element("p", { className: "user", dir: "auto" }, text));
    if (files.length) this.node.append(fileList(this.session, files));
    if (text?.trim() || files.length) this.prompt = { text: text ?? "", files, node: this.node.lastChild };
  }

  showFrame(frame) {
    if (typeof frame === "string") {
      this.#showText(frame);
    } else if (frame.type === "replace") {
      this.#replaceText(frame.text);
    } else if (frame.type === "reasoning") {
      this.#showReasoning(frame.text);
    } else if (frame.type === "progress") {
      this.#showStatus(frame.id, frame.message);
    } else if (frame.type === "speaker") {
      this.node.append(element("div", { className: "speaker", dir: "auto" }, frame.name));
    } else if (frame.type === "tool_call") {
      const summary = element("summary", {}, element("code", {}, frame.tool), element("span", {}));
      this.calls.set(frame.id, element("details", { className: "tool" }, summary, json(frame.arguments)));
      this.node.append(this.calls.get(frame.id));
      this.#showDecider(frame);
    } else if (frame.type === "tool_result") {
      this.#showResult(frame.id, frame.result);
    }
  }

  /** What only the saved turn tells. */
  showEnding({ result = "", output, finish_reason, tool_calls = [] }) {
    this.#drawAll();
    for (const call of tool_calls) {
      this.calls.get(call.id)?.children[1].replaceWith(json(call.arguments)); // an approver may have changed them
      this.#showDecider(call);
    }
    if (output !== null && !(typeof output === "string" && result.includes(output))) {
      const parts = [element("figcaption", {}, "Output"), element("pre", {}, (this.#output = asText(output)))];
      this.node.append(element("figure", { className: "output" }, ...parts));
    }
    if (UNFINISHED[finish_reason]) this.node.append(note(UNFINISHED[finish_reason]));
  }

  showSaved(turn) {
    const { messages, speakers } = turn;
    const asked = messages.findLastIndex(({ role }) => role === "user"); // a client's history may come first
    let position = 0;
    messages.forEach((message, index) => {
      const { role, content, files, tool_calls = [] } = message;
      if (role === "tool") return this.showResultMessage(message);
      if (role === "user") return this.showPrompt(content, files);
      if (index > asked) position = this.#showSpoken(content, speakers, position);
      else this.#showText(content);
      for (const call of tool_calls) this.showFrame({ type: "tool_call", ...call });
      this.#showFiles(message);
    });
    this.showEnding(turn);
    this.feedback = turn.feedback;
    if (asked <= 0) this.parent = turn.parent;
  }

  showResultMessage(message) {
    if (!this.calls.has(message.tool_call_id)) return this.orphans.push(message);
    this.#showResult(message.tool_call_id, message.content);
    this.#showFiles(message);
  }

  /** For a turn that was drawn from its frames: what only its transcript has. */
  complete({ parent, feedback, messages }) {
    Object.assign(this, { parent, feedback });
    for (const message of messages) {
      if (message.role !== "user") {
        this.#showFiles(message);
      } else if (message.files && this.prompt?.files.length) {
        const node = fileList(this.session, message.files);
        this.prompt.node.replaceWith(node);
        Object.assign(this.prompt, { files: message.files, node });
      }
    }
  }

  #showDecider({ id, decided_by }) {
    const summary = this.calls.get(id)?.firstChild;
    if (decided_by && !summary?.querySelector("small")) summary?.append(element("small", {}, `Decided by ${decided_by}`));
  }

  #showFiles({ tool_call_id, files }) {
    if (!files) return;
    const list = fileList(this.session, files, "offered");
    if (this.calls.has(tool_call_id)) this.calls.get(tool_call_id).after(list);
    else this.node.append(list);
  }

  /** Returns the position after it. The server counts characters, where a string has halves. */
  #showSpoken(content, speakers, start) {
    const characters = [...content];
    let from = 0;
    for (const { name, at } of speakers) {
      if (at < start || at >= start + characters.length) continue;
      this.#showText(characters.slice(from, (from = at - start)).join(""));
      this.showFrame({ type: "speaker", name });
    }
    this.#showText(characters.slice(from).join(""));
    return start + characters.length;
  }

  #showText(text) {
    if (!text) return;
    if (this.node.lastElementChild !== this.#said.at(-1)?.node) {
      this.#said.push({ ...markdownView(), text: "" });
      this.node.append(this.#said.at(-1).node);
    }
    const last = this.#said.at(-1);
    last.drawSoon((last.text += text));
  }

  #showReasoning(text) {
    if (!this.node.lastElementChild?.matches(".reasoning")) {
      const parts = [element("summary", {}, "Reasoning"), element("p", { dir: "auto" })];
      this.node.append(element("details", { className: "reasoning" }, ...parts));
    }
    this.node.lastElementChild.lastChild.append(text);
  }

  /** The line beside a tool's name: its progress, and then its result. */
  #showStatus(id, text) {
    const line = this.calls.get(id)?.querySelector("summary span");
    if (line) line.textContent = text;
    if (this.node.isConnected) this.node.parentNode.dataset.doing = line ? "Working…" : text;
  }

  #showResult(id, result) {
    const call = this.calls.get(id);
    if (!call) return;
    this.#showStatus(id, result.slice(0, 200));
    call.append(element("pre", { className: "result" }, result));
    if (!result.startsWith(DENIED)) this.ran.push(call.querySelector("code").textContent);
  }

  /** A filter changes one passage at a time, so look for the one that leaves the rest as is. */
  #replaceText(whole) {
    const said = this.#said;
    if (!said.length) return this.#showText(whole);
    const joined = (from, to) => said.slice(from, to).map(({ text }) => text).join("");
    const rest = (index) => whole.slice(joined(0, index).length);
    const fits = (_, index) => whole.startsWith(joined(0, index)) && rest(index).endsWith(joined(index + 1));
    let index = said.findLastIndex(fits);
    if (index < 0) {
      for (const passage of said) passage.text = "";
      index = said.length - 1;
    }
    said[index].text = rest(index).slice(0, rest(index).length - joined(index + 1).length);
    this.#drawAll();
  }

  #drawAll() {
    for (const { draw, text } of this.#said) draw(text);
  }
}
