// What every part of a page draws with. Strings become text nodes, never HTML.

import "./guard.js";

export const $ = (id) => document.getElementById(id);
export const pretty = (value) => JSON.stringify(value, null, 2);

export function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

export const button = (label, onclick, properties) =>
  element("button", { type: "button", onclick, ...properties }, label);

async function copy(text) {
  if (navigator.clipboard) return navigator.clipboard.writeText(text);
  const fill = (event) => {
    event.clipboardData.setData("text/plain", text); // over plain HTTP a page has no `clipboard`
    event.preventDefault();
  };
  document.addEventListener("copy", fill);
  const isCopied = document.execCommand("copy");
  document.removeEventListener("copy", fill);
  if (!isCopied) throw new Error("The browser refused.");
}

export function copyButton(label, source) {
  const made = button(label, async () => {
    made.textContent = await copy(source()).then(() => "Copied", () => "Not copied");
    setTimeout(() => (made.textContent = label), 2000);
  });
  return made;
}

export function showMenu(shown) {
  $("menu").ariaExpanded = shown;
  document.body.classList.toggle("menu", shown);
}

export const notify = (text) => ($("notice").textContent = text);
