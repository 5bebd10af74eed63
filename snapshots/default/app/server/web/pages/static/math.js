// Finds TeX in Markdown and typesets it as MathML. Temml is fetched when it is first needed.

import { element } from "./dom.js";

const BLOCK = /^ {0,3}(?:\$\$((?:(?!\$\$)[^])+)\$\$|\\\[((?:(?!\\\])[^])+)\\\]) *(?:\n|$)/;
const DISPLAYED = /^(?:\$\$([^$]+)\$\$|\\\[([^]+?)\\\])/;
// A price has a space before the next dollar sign or a digit after it, and a shell's variable a name.
const INLINE = /^(?:\\\(([^]+?)\\\)|\$(?!\s)((?:\\.|[^\\$\n`])+)(?<!\s)\$(?![\w{($]))/;
const PRICE = /^\$\d[\d.,]*[kKM+]?(,\s|\s+\p{L}{2})[^\\]*$/u;
const SIGN = /\\[a-z]|[=^_+<>]/i;
const WORD = /\p{L}{3}|\s\p{L}{2}\s|[^\0-\u{2e7f}]/u;

const token = ([raw, ...found], display) => ({ type: "math", raw, tex: found.find(Boolean), display });

function inline(source, earlier) {
  const found = DISPLAYED.exec(source) ?? INLINE.exec(source);
  if (!found || PRICE.test(found[0]) || (source[0] === "$" && /[\w$]$/.test(earlier.at(-1)?.raw ?? ""))) return;
  const made = token(found, DISPLAYED.test(source));
  // Without a sign, brackets are a citation, and words are a sentence or a regular expression.
  if (SIGN.test(made.tex) || !(source.startsWith("\\[") || WORD.test(made.tex))) return made;
}

function block(source) {
  const found = BLOCK.exec(source);
  if (found) return token(found, true);
}

const first = (pattern) => (source) => pattern.exec(source)?.index;
/** For marked. */
export const extensions = [
  { name: "math", level: "block", start: first(/\n {0,3}(\$\$|\\\[) *\n/), tokenizer: block },
  { name: "math", level: "inline", start: first(/\$/), tokenizer: inline },
];

let loading;

/** It is no module, and the policy takes a script's address only from Trusted Types. */
function load() {
  const address = (name) => new URL(`vendor/${name}`, import.meta.url).href;
  const rules = { createScriptURL: () => address("temml.js") };
  const src = (window.trustedTypes?.createPolicy("temml", rules) ?? rules).createScriptURL("");
  return new Promise((onload, onerror) => {
    const styles = element("link", { rel: "stylesheet", href: address("temml.css") });
    document.head.append(styles, element("script", { src, onload, onerror }));
  });
}

function typeset(node, { tex, display }) {
  const made = element("span", {});
  const options = { displayMode: display, throwOnError: true, maxSize: [20, 200] };
  options.macros = { "\\pmb": "\\boldsymbol" }; // which needs no style attribute
  try {
    window.temml.render(tex.replace(/(?<!\\)%/g, "\\%"), made, options); // TeX would drop the rest
  } catch {
    return;
  }
  for (const part of made.querySelectorAll("[id], [href]")) {
    part.removeAttribute("id"); // a label could take the name of one of the page's controls
    part.removeAttribute("href");
  }
  node.replaceChildren(...made.childNodes);
}

/** Shows its source until it is typeset, and for good if it cannot be. */
export function mathView(found) {
  const node = element("span", { className: found.display ? "math displayed" : "math" }, found.raw.trim());
  if (window.temml) typeset(node, found);
  else (loading ??= load()).then(() => typeset(node, found), () => (loading = null));
  return node;
}
