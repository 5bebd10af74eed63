// A page acts only on what the person meant: no stray click counts, and typing keeps its box.

const REACTION_MS = 500;
const SAME_PLACE_PX = 12;
const CONTROLS = "button, a, summary, select, label";
const settling = new Map(); // each new button's timer
let [last, isStray, typedIn] = [null, false, null];

/** A click that comes this soon was aimed at whatever was there before. */
function settle(node) {
  for (const button of node.matches("button") ? [node] : node.querySelectorAll("button")) {
    const end = () => {
      button.ariaDisabled = null;
      settling.delete(button);
    };
    clearTimeout(settling.get(button));
    settling.set(button, setTimeout(end, REACTION_MS));
    button.ariaDisabled = true;
  }
}

new MutationObserver((changes) => {
  for (const { type, target, addedNodes } of changes) {
    for (const node of type === "attributes" ? [target] : addedNodes) {
      if (node instanceof Element) settle(node);
    }
  }
}).observe(document.body, { childList: true, subtree: true, attributeFilter: ["hidden", "open"] });

const on = (type, listener) => window.addEventListener(type, listener, { capture: true });

/** Judged when the press begins. A second press at one place may find another control there. */
on("pointerdown", ({ target, clientX: x, clientY: y, timeStamp: at }) => {
  const control = target.closest(CONTROLS);
  const isSecond = last && at - last.at < REACTION_MS && Math.hypot(x - last.x, y - last.y) < SAME_PLACE_PX;
  isStray = settling.has(control) || (isSecond && control !== last.control);
  last = { control, x, y, at };
});

function refuseStray(event) {
  const isByPointer = event.detail > 0;
  if (isByPointer && (isStray || event.detail > 1) && event.target.closest(CONTROLS)) {
    event.preventDefault();
    event.stopImmediatePropagation();
  }
}
on("mousedown", refuseStray); // or the control would take the keyboard
on("click", refuseStray);

on("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || !event.repeat) return;
  event.preventDefault(); // a held key would press whatever gets the focus next
  event.stopImmediatePropagation();
});

on("input", (event) => (typedIn = event.target));
on("submit", () => (typedIn = null));

/** For what the person did not ask for. False if they are writing, and so keep the keyboard. */
export function offerFocus(node) {
  if (document.activeElement === typedIn && typedIn.value) return false;
  node.focus();
  return true;
}
