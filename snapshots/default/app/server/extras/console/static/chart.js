// A bar for each day. The table beside it has the same figures, for keyboards and screen readers.

import { captioned } from "./parts.js";
import { element } from "./shared/dom.js";

/** A day has its `parts`, from the bottom. One that `isUnknown` is hatched above them, since it may be any height. */
export function chart(title, days, scale, legend) {
  const most = Math.max(...days.map(({ parts }) => parts.reduce((sum, part) => sum + part, 0)));
  const piece = (value, index) => {
    const node = element("span", { className: `part${index}`, hidden: !value });
    node.style.height = `${(100 * value) / most}%`;
    return node;
  };
  const column = ({ day, parts, text, isUnknown }) =>
    element("div", { title: `${day}: ${text}`, className: isUnknown ? "unknown" : "" }, ...parts.map(piece));
  const line = (...children) => element("div", { className: "axis" }, ...children.map((child) => element("span", {}, child)));
  const keys = Object.entries(legend).flatMap(([className, label]) => [element("i", { className }), label]);
  const plot = element("div", { className: "plot", role: "img", ariaLabel: title }, ...days.map(column));
  return captioned(title, line(most ? scale(most) : "", element("span", {}, ...keys)), plot, line(days[0].day, days.at(-1).day));
}
