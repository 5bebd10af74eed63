// Which agent a new chat goes to, when the server has several.

import { change } from "./drafts.js";
import { patiently, report } from "./shared/account.js";
import { read } from "./shared/api.js";
import { $ } from "./shared/dom.js";

let names = null;
const choice = $("agent");

/** A chat that the server has stays with its agent. */
export async function showAgents(chat) {
  const { signal, blank } = chat;
  names ??= (await patiently(() => read("agents", { signal }), signal).catch(report))?.agents.map(({ name }) => name);
  if (!names || signal.aborted) return;
  if (!choice.length) choice.append(...names.map((name) => new Option(name, name)));
  const isNew = chat.draft === blank;
  choice.value = chat.agent ?? (isNew ? chosenAgent(chat) : "");
  choice.disabled = !isNew;
  choice.onchange = () => change(blank, { agent: choice.value });
  $("agents").hidden = names.length < 2 || !choice.value;
}

export const chosenAgent = ({ blank }) => (names?.includes(blank.agent) === false ? null : blank.agent) ?? names?.[0];
