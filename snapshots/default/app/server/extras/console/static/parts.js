// What several views draw with.

import { go } from "./address.js";
import { element, pretty } from "./shared/dom.js";

export const heading = (text) => element("h2", { tabIndex: -1, dir: "auto" }, text);
export const state = (...children) => element("p", { className: "state" }, ...children);
export const note = (...children) => element("p", { className: "note" }, ...children);
export const row = (...children) => element("div", { className: "row" }, ...children);
export const badge = (text, kind = text) => element("span", { className: `badge ${kind}` }, text);
export const said = (text, className = "") => element("p", { className: `said ${className}`, dir: "auto" }, text);
export const verbatim = (value) => element("pre", {}, typeof value === "string" ? value : pretty(value));
export const captioned = (caption, ...children) => element("figure", {}, element("figcaption", {}, caption), ...children);

/** Short facts on one line. Each is set apart, or a right-to-left name would reorder its neighbours. */
export const facts = (...items) => element("p", { className: "facts" }, ...items.filter(Boolean).map((item) => element("bdi", {}, item)));

/** Its content is made when it is first opened, since a request can be megabytes. */
export function folded(label, content) {
  const node = element("details", { className: "folded" }, element("summary", {}, label));
  node.addEventListener("toggle", () => node.append(...content()), { once: true });
  return node;
}

export function textField(label, name, value = "") {
  const properties = { name, value, autocomplete: "off", autocapitalize: "off", spellcheck: false };
  return element("label", {}, label, element("input", properties));
}

/** `options` are pairs of a value and its label. One that only the address has is added. */
export function choiceField(label, name, options, value = "") {
  const all = options.some(([known]) => known === value) ? options : [...options, [value, value]];
  const select = element("select", { name, ariaLabel: label }, ...all.map(([value, text]) => element("option", { value }, text)));
  return element("label", {}, label, Object.assign(select, { value }));
}

export const anyOf = (values) => [["", "Any"], ...values.map((value) => [value, value])];

export async function whoseFields({ user, agent }, load) {
  const names = (await load("agents")).agents.map(({ name }) => name);
  return [textField("User", "user", user), choiceField("Agent", "agent", anyOf(names), agent)];
}

export function filters(view, label, ...fields) {
  const onsubmit = (event) => {
    event.preventDefault();
    go({ view, ...Object.fromEntries(new FormData(event.target)) });
  };
  return element("form", { className: "filters", onsubmit }, ...fields, element("button", { className: "primary" }, label));
}
