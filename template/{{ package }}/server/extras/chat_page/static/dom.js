// What every part of the page draws with.

export const $ = (id) => document.getElementById(id);
export const pretty = (value) => JSON.stringify(value, null, 2);

export function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

export function showMenu(shown) {
  $("menu").ariaExpanded = shown;
  document.body.classList.toggle("menu", shown);
}

export const notify = (text) => ($("notice").textContent = text);
