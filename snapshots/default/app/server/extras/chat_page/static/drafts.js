// The message box. Each chat of each user has its own draft, which lasts as long as the tab.

import { $, element } from "./shared/dom.js";

/**
 * `sent` is the message of an exchange that may yet fail. `editing` says which earlier message the
 * text is to replace, and `cards` holds what has been entered for a pause.
 */
export const EMPTY = { text: "", files: [], sent: null, editing: null, cards: null, agent: null };
const drafts = new Map();
let shown, listed;

const nameOf = (user, session) => JSON.stringify(["agent-draft", location.pathname, user, session]);

/** The session "" is a chat not yet begun. */
export function draftOf(user, session) {
  const name = nameOf(user, session);
  if (!drafts.has(name)) drafts.set(name, { ...EMPTY, ...JSON.parse(sessionStorage.getItem(name)), name });
  return drafts.get(name);
}

/** All that was typed while nobody was signed in. */
export function dropAnonymous() {
  const prefix = nameOf(null, "").slice(0, -'"]'.length);
  for (const name of [...drafts.keys(), ...Object.keys(sessionStorage)]) {
    if (!name.startsWith(prefix)) continue;
    drafts.delete(name);
    sessionStorage.removeItem(name);
  }
}

export function change(draft, fields) {
  Object.assign(draft, fields);
  sessionStorage.removeItem(draft.name);
  const named = (_, value) => (value instanceof File ? { name: value.name } : value);
  try {
    if (draft.text || draft.files.length || draft.sent || draft.editing || draft.cards || draft.agent) {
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
  const { sent, text, files } = draft;
  if (sent?.editing) change(draft, { text: sent.text, files: sent.files, editing: { ...sent.editing, text, files } });
  else if (sent) prepend(draft, sent);
  change(draft, { sent: null });
}

/** The draft without its edit: what was in the box before that. */
export const unedited = ({ editing }) => ({ text: editing?.text ?? "", files: editing?.files ?? [], editing: null });
/** Of a file that is not yet on the server, only the name outlasts a reload. */
export const isGone = (file) => !(file instanceof File || file.id);

export function move(from, to) {
  if (from === to) return;
  prepend(to, from);
  change(from, { text: "", files: [] });
}

export function showDraft(draft) {
  shown = draft;
  if ($("prompt").value !== draft.text) $("prompt").value = draft.text;
  if (listed !== draft.files) $("attached").replaceChildren(...(listed = draft.files).map(chip));
  $("editing").hidden = !draft.editing;
  const warning = draft.editing ? `You are editing an earlier message. ${draft.editing.warning}` : "";
  if ($("left-out").textContent !== warning) $("left-out").textContent = warning;
}

function chip(file) {
  const onclick = () => {
    change(shown, { files: shown.files.filter((other) => other !== file) });
    $("prompt").focus();
  };
  return element(
    "li",
    {},
    element("span", {}, isGone(file) ? `Attach again: ${file.name}` : file.name),
    element("button", { ariaLabel: `Remove ${file.name}`, onclick }, "×"),
  );
}

function attach(files) {
  const isReplaced = (old) => isGone(old) && files.some(({ name }) => name === old.name);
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
