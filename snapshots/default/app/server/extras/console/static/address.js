// The address says what is shown, so that it can be reloaded, gone back to and sent to a colleague.

import { element } from "./shared/dom.js";

/** Without the fields that are empty. */
export const query = (fields) => new URLSearchParams(Object.entries(fields).filter(([, value]) => (value ?? "") !== ""));
export const addressOf = (fields) => `#${query(fields)}`;
export const here = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
export const link = (label, fields) => element("a", { href: addressOf(fields), dir: "auto" }, label);

export function go(fields) {
  if (location.hash !== addressOf(fields)) history.pushState(null, "", addressOf(fields));
  window.dispatchEvent(new Event("hashchange"));
}

/** The operators' route for a session, or for what is `below` it. */
export const routeOf = ({ user, session }, below = "", fields = {}) =>
  `admin/sessions/${encodeURIComponent(session)}${below}?${query({ user, ...fields })}`;
