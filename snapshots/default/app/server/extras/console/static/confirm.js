// Asks before something that is hard to undo.

import { row, textField } from "./parts.js";
import { $, button, element } from "./shared/dom.js";

/** With `word`, that has to be typed. The dialog stays until `act` has succeeded. */
export function confirm({ title, text, label, word, act }) {
  const problem = element("p", { className: "problem", ariaLive: "assertive" });
  const agree = element("button", { className: word ? "danger" : "primary", disabled: Boolean(word) }, label);
  const typed = word ? [textField("Type the name again to confirm", "word")] : [];
  const controls = element("fieldset", {}, ...typed, row(button("Cancel", () => dialog.close()), agree));
  const oninput = ({ target }) => (agree.disabled = target.value !== word);

  async function onsubmit(event) {
    event.preventDefault();
    [controls.disabled, problem.textContent] = [true, "Working…"];
    try {
      await act();
      dialog.close();
    } catch (error) {
      const isRefused = typeof error.code === "string" && error.code !== "http";
      problem.textContent = isRefused ? error.message : "No answer came, so this may not be done. Try again.";
      controls.disabled = false;
    }
  }

  const form = element("form", { onsubmit, oninput }, element("h3", {}, title), element("p", {}, text), controls, problem);
  const oncancel = (event) => {
    if (controls.disabled) event.preventDefault(); // or a failure would go unseen
  };
  const dialog = element("dialog", { ariaLabel: title, oncancel, onclose: () => dialog.remove() }, form);
  $("view").append(dialog); // so that it goes with its view
  dialog.showModal();
}
