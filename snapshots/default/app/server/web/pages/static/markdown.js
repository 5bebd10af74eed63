// Turns Markdown into nodes. marked only splits it into tokens, so no text is ever parsed as HTML.

import { copyButton, element } from "./dom.js";
import { extensions, mathView } from "./math.js";
import { isUnused, keepSigns, losesCells } from "./signs.js";
import { characterEntities } from "./vendor/character-entities.js";
import { Marked } from "./vendor/marked.js";

const SAFE_LINK = /^(https?:\/\/|mailto:)/i;
const marked = new Marked({ gfm: true, breaks: true, extensions });

const named = (whole, name) => (Object.hasOwn(characterEntities, name) ? characterEntities[name] : whole);
const decoded = (text) => text.replace(/&(\w+);/g, named);
const nodes = (tokens) => keepSigns(tokens).flatMap((token) => (KINDS[token.type] ?? KINDS.html)(token));
const around = (tag, properties) => (token) => element(tag, { ...properties }, ...nodes(token.tokens));
const verbatim = (tag, text) => element(tag, { className: "verbatim", dir: "auto" }, text);

function link({ href, raw, autolink }, ...children) {
  if (!SAFE_LINK.test(href)) return raw;
  if (!autolink) href = decoded(href);
  const made = element("a", { href, title: href, target: "_blank", rel: "noopener noreferrer" }, ...children);
  for (const image of made.querySelectorAll("a")) image.replaceWith(...image.childNodes);
  return made;
}

function listing({ lang, text }) {
  const code = element("code", {}, text);
  const copy = copyButton("Copy", () => code.textContent);
  const bar = element("div", {}, element("span", {}, lang ?? ""), copy);
  return element("div", { className: "listing", dir: "ltr" }, bar, element("pre", {}, code));
}

/** Markdown would number the items itself, and show a plus as a bullet. */
function item(token) {
  const [, number, plus] = /^\s*(?:(\d+)|(\+))?/.exec(token.raw);
  const made = around("li", plus && { className: "plus" })(token);
  if (number) made.value = number;
  return made;
}

function list({ ordered, start, items }) {
  const made = element(ordered ? "ol" : "ul", { start, dir: "auto" }, ...items.map(item));
  const isLazy = [...made.children].every(({ value }) => value === 1); // 1. 1. 1.
  if (isLazy) for (const child of made.children) child.removeAttribute("value");
  return made;
}

function table({ header, rows, raw }) {
  if (losesCells({ header, raw })) return verbatim("p", raw.trimEnd());
  const cell = (tag) => (token) => around(tag, token.align && { align: token.align })(token);
  const row = (tag) => (cells) => element("tr", {}, ...cells.map(cell(tag)));
  const parts = [element("thead", {}, row("th")(header)), element("tbody", {}, ...rows.map(row("td")))];
  return element("div", { className: "table" }, element("table", {}, ...parts));
}

const KINDS = {
  blockquote: around("blockquote", { dir: "auto" }),
  br: () => element("br", {}),
  checkbox: ({ checked }) => (checked ? "☑ " : "☐ "),
  code: listing,
  codespan: ({ text }) => element("code", {}, text),
  def: ({ raw }) => verbatim("p", raw.trimEnd()),
  del: around("del"),
  em: around("em"),
  heading: (token) => around(`h${Math.min(token.depth + 1, 6)}`, { dir: "auto" })(token),
  hr: () => element("hr", {}),
  // Models write <br> in tables, whose cells have no other line break.
  html: ({ raw, block }) => (block ? verbatim("p", raw.trimEnd()) : /^<br ?\/?>$/i.test(raw) ? KINDS.br() : raw),
  // Loading it would send its address, and whatever the model put there, to another server.
  image: (token) => link(token, `Image: ${decoded(token.text) || token.href}`),
  link: (token) => link(token, ...(token.autolink ? [token.text] : nodes(token.tokens))),
  list,
  literal: ({ text }) => text,
  math: mathView,
  paragraph: around("p", { dir: "auto" }),
  space: () => [],
  strong: around("strong"),
  table,
  text: ({ tokens, text }) => (tokens ? nodes(tokens) : decoded(text)),
};

/** A node for text that grows. Blocks that are unchanged stay, with their selection and focus. */
export function markdownView() {
  const node = element("div", { className: "assistant" });
  let drawn = [];
  let [timer, latest, restUntil] = [0, "", 0];

  function update(text) {
    const all = marked.lexer(text);
    const links = JSON.stringify(all.links); // a late definition changes earlier blocks
    const blocks = all.filter((token) => (token.type === "def" ? isUnused(token, text) : token.type !== "space"));
    drawn.splice(blocks.length).forEach((block) => block.node.remove());
    blocks.forEach((token, index) => {
      const old = drawn[index];
      if (old?.token.raw === token.raw && old.links === links) return;
      let made = old?.node;
      if (token.type === "code" && old?.token.type === "code" && old.token.lang === token.lang) {
        made.querySelector("code").textContent = token.text; // its button may be under a finger
      } else {
        [made] = nodes([token]);
        if (!(made instanceof Element)) made = element("p", {}, ...nodes([token]));
        if (old) old.node.replaceWith(made);
        else node.append(made);
      }
      drawn[index] = { token, links, node: made };
    });
  }

  function draw(text) {
    const began = performance.now();
    timer = clearTimeout(timer);
    try {
      if (!drawn.length) node.replaceChildren();
      update(text);
    } catch {
      drawn = []; // nested too deeply for the stack
      node.replaceChildren(verbatim("p", text));
    }
    restUntil = performance.now() + Math.max(30, 4 * (performance.now() - began));
  }

  /** Each drawing reads all of the text, so a long reply is drawn less often. */
  function drawSoon(text) {
    latest = text;
    if (performance.now() >= restUntil) draw(text);
    else timer ||= setTimeout(() => draw(latest), restUntil - performance.now());
  }

  return { node, draw, drawSoon };
}
