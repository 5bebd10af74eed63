// Reads what is entered to answer a call that waits.

import { parse } from "./api.js";

/** The field's JSON. If it is not of the wanted kind, the field says so and this is undefined. */
export function jsonOf(field, isWanted, wanted) {
  try {
    const value = parse(field.value);
    if (isWanted(value)) return value;
  } catch (error) {
    wanted += ` ${error.message}`;
  }
  field.setCustomValidity(wanted);
  field.reportValidity();
  field.addEventListener("input", () => field.setCustomValidity(""), { once: true });
}

export const argumentsIn = (field) => jsonOf(field, (value) => value?.constructor === Object, "The arguments must be a JSON object.");

export function onEnter(field, action) {
  field.onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    action();
  };
}
