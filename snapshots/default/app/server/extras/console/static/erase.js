// Erases all that is stored about one user.

import { confirm } from "./confirm.js";
import { heading, textField } from "./parts.js";
import { request } from "./shared/api.js";
import { element } from "./shared/dom.js";

const WHAT = "Their conversations, files, ratings, memory and usage are erased, and their turns stopped. This cannot be undone.";

export function erase({ user }) {
  const field = textField("User", "user", user);
  const outcome = element("p", { id: "erased", ariaLive: "polite" });
  field.control.required = true;

  function onsubmit(event) {
    event.preventDefault();
    const name = field.control.value;
    async function act() {
      await request("DELETE", `admin/users/${encodeURIComponent(name)}`);
      [outcome.textContent, field.control.value] = [`“${name}” has been erased.`, ""];
    }
    confirm({ title: `Erase “${name}”?`, text: WHAT, label: "Erase for good", word: name, act });
  }

  const form = element("form", { className: "filters", onsubmit }, field, element("button", {}, "Erase…"));
  return [heading("Erase a user"), element("p", {}, WHAT), form, outcome];
}
