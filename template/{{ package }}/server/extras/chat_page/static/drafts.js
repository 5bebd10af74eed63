// The message box. Each chat of each user has its own draft, which lasts as long as the tab.

import { $, element } from "./dom.js";

const drafts = new Map();
let shown;

/** `sent` is the message of a turn that may yet fail. The session "" is a chat not yet begun. */
export function draftOf(user, session) {
  const name = JSON.stringify(["agent-draft", location.pathname, user, session]);
  if (!drafts.has(name)) {
    drafts.set(name, { text: "", files: [], sent: null, ...JSON.parse(sessionStorage.getItem(name)), name });
  }
  return drafts.get(name);
}

export function change(draft, fields) {
  Object.assign(draft, fields);
  sessionStorage.removeItem(draft.name);
  const named = (_, value) => (value instanceof File ? { name: value.name } : value);
  try {
    if (draft.text || draft.files.length || draft.sent) {
      sessionStorage.setItem(draft.name, JSON.stringify(draft, named));
    }
  } catch {
    // It is too long to store, and lasts until a reload.
  }
  if (draft === shown) showDraft(draft);
}

/** Puts a message before what has been typed since. */
function prepend(draft, { text, files }) {
  change(draft, { text: [text, draft.text].filter(Boolean).join("\n"), files: [...files, ...draft.files] });
}

export function giveBack(draft) {
  if (draft.sent) prepend(draft, draft.sent);
  change(draft, { sent: null });
}

export function move(from, to) {
  if (from === to) return;
  prepend(to, from);
  change(from, { text: "", files: [] });
}

export function showDraft(draft) {
  shown = draft;
  if ($("prompt").value !== draft.text) $("prompt").value = draft.text;
  $("attached").replaceChildren(...draft.files.map(chip));
}

/** Only a file's name outlasts a reload. */
function chip(file) {
  const onclick = () => {
    change(shown, { files: shown.files.filter((other) => other !== file) });
    $("prompt").focus();
  };
  return element(
    "li",
    {},
    element("span", {}, file instanceof File ? file.name : `Attach again: ${file.name}`),
    element("button", { ariaLabel: `Remove ${file.name}`, onclick }, "×"),
  );
}

function attach(files) {
  const isReplaced = (old) => !(old instanceof File) && files.some(({ name }) => name === old.name);
  change(shown, { files: [...shown.files.filter((old) => !isReplaced(old)), ...files] });
  $("prompt").focus();
}

$("prompt").oninput = () => change(shown, { text: $("prompt").value });
$("attach").onclick = () => $("picker").click();
$("picker").onchange = () => {
  attach([...$("picker").files]);
  $("picker").value = "";
};
$("prompt").onpaste = (event) => {
  const { files, types } = event.clipboardData;
  // Office programs copy a picture of the text along with it.
  if (!files.length || (types.includes("text/html") && types.includes("text/plain"))) return;
  event.preventDefault();
  attach([...files]);
};
document.ondragover = document.ondragleave = document.ondrop = (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  document.body.classList.toggle("dropping", event.type === "dragover");
  if (event.type === "drop") attach([...event.dataTransfer.files]);
};
