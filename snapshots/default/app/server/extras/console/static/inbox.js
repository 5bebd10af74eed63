// The calls that wait for the caller's roles. It refreshes, but only the person moves what is shown.

import { query } from "./address.js";
import { card } from "./card.js";
import { counted } from "./figures.js";
import { heading, row } from "./parts.js";
import { CALLER, report, startsAfreshFor } from "./shared/account.js";
import { sleep } from "./shared/api.js";
import { button, element, notify } from "./shared/dom.js";

const REFRESH_MS = 5000;

export async function inbox(_, context) {
  const { load, signal } = context;
  const cards = new Map();
  const list = element("div", { className: "stack" });
  const summary = element("p", { id: "waiting", ariaLive: "polite" });
  const showNew = button("Show new", () => addUnseen("prepend")?.focus());
  const showOlder = button("Show older", () => readOlder().catch(report));
  let [pages, unseen, updating] = [1, [], Promise.resolve()];

  /** A page may be empty though others follow. */
  async function readCalls() {
    let [calls, cursor] = [[], ""];
    for (let page = 0; cursor !== null && (page < pages || !calls.length); page++) {
      const { approvals, next } = await load(`approvals?${query({ cursor })}`);
      [calls, cursor] = [[...calls, ...approvals], next];
    }
    return { calls: new Map(calls.map((call) => [call.id, call])), isWhole: cursor === null };
  }

  /** One at a time, or an older answer could come last. */
  const refresh = () => (updating = updating.then(update, update));

  async function update() {
    // One that is listed after it was decided waits again: its turn failed before it could run.
    const decided = new Set([...cards.values()].filter((each) => each.isDecided()));
    const { calls, isWhole } = await readCalls();
    if (startsAfreshFor(await load(CALLER))) return;
    notify("");
    for (const [id, each] of cards) if (isWhole || calls.has(id)) each.setListed(calls.has(id));
    unseen = [...calls.values()].filter(({ id }) => !cards.has(id) || decided.has(cards.get(id)));
    showOlder.hidden = isWhole;
    if (cards.size) describe();
    else addUnseen("append");
  }

  function describe() {
    const usual = cards.size ? "No new calls." : "Nothing waits for you.";
    const text = unseen.length ? `${counted(unseen.length, "new call")}.` : usual;
    if (summary.textContent !== text) summary.textContent = text;
    showNew.disabled = !unseen.length;
  }

  /** Gives the first of the new cards. */
  function addUnseen(where) {
    const nodes = unseen.splice(0).map((call) => cards.set(call.id, card(call, context)).get(call.id).node);
    list[where](...nodes);
    describe();
    return nodes[0];
  }

  async function readOlder() {
    pages++;
    await refresh();
    addUnseen("append")?.focus();
  }

  async function keepFresh() {
    for (await sleep(REFRESH_MS); !signal.aborted; await sleep(REFRESH_MS)) {
      try {
        if (!document.hidden) await refresh();
      } catch (error) {
        report(error);
        if (error.code === "unauthenticated") return; // signing in again draws the inbox anew
      }
    }
  }

  await refresh();
  keepFresh();
  return [heading("Inbox"), row(summary, showNew), list, row(showOlder)];
}
