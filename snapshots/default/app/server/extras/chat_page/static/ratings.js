// Rates a reply, on a server that has the extra `console`.

import { report } from "./shared/account.js";
import { request, sessionPath } from "./shared/api.js";
import { button } from "./shared/dom.js";

const LABELS = { up: "Helpful", down: "Not helpful" };

/** Each shows what the server has. Pressing it again takes the rating back. */
export function ratingButtons({ session, number, feedback }) {
  let last = Promise.resolve(); // one at a time, so that the last press is what stays
  const show = () => buttons.forEach((each) => (each.ariaPressed = each.value === feedback.rating));

  async function rate(value) {
    const body = { rating: value === feedback.rating ? null : value, comment: feedback.comment };
    await request("PUT", `${sessionPath(session)}/turns/${number}/feedback`, { body });
    feedback.rating = body.rating;
    show();
  }

  const buttons = Object.entries(LABELS).map(([value, label]) => {
    const onclick = () => (last = last.then(() => rate(value)).catch(report));
    return button(label, onclick, { value, className: "rating when-idle" });
  });
  show();
  return buttons;
}
