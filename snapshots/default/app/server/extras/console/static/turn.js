// One turn as a timeline of its steps. A step's text is read when it is opened.

import { link, routeOf } from "./address.js";
import { cost, counted, duration, tokens, when } from "./figures.js";
import { badge, captioned, facts, heading, note, said, state } from "./parts.js";
import { report } from "./shared/account.js";
import { element } from "./shared/dom.js";
import { stepText } from "./step.js";

const NO_TEXT = {
  expired: "This turn's text has expired, or was never recorded.",
  off: "Only times and counts are kept, since AGENT_STEP_DAYS is 0.",
  too_large: "This turn's text was too large to keep.",
};

/** Where in the turn's time the step lies. One that never ended runs to the end. */
function bar(step, turn) {
  const share = (seconds) => Math.min(100, Math.max(0, (100 * seconds) / turn.seconds));
  const start = share((new Date(step.started_at) - new Date(turn.started_at)) / 1000);
  const span = element("span", { className: step.kind });
  span.style.marginLeft = `min(${start}%, 100% - 3px)`;
  span.style.width = `${Math.min(100 - start, share(step.seconds ?? turn.seconds))}%`;
  return element("span", { className: "bar" }, span);
}

function summary(step, turn) {
  const isModel = step.kind === "model";
  const marks = [
    step.is_helper && badge("helper"),
    step.replayed && badge("replayed"),
    step.left_out?.turns > 0 && badge(`${counted(step.left_out.turns, "turn")} left out`, "cut"),
    step.left_out?.cuts.length > 0 && badge("cut to fit", "cut"),
    step.refusals?.length > 0 && badge(`refused ${step.refusals.map(({ status }) => status).join(", ")}`, "failed"),
  ];
  const name = [badge(step.kind), element("code", {}, (isModel && step.model) || step.name), ...marks.filter(Boolean)];
  const spent = isModel ? [![step.model, "model", ""].includes(step.name) && `by ${step.name}`, tokens(step.usage), cost(step.cost_usd)] : [];
  const parts = [element("span", { className: "row" }, ...name), bar(step, turn), facts(duration(step.seconds), ...spent)];
  return element("summary", {}, ...parts);
}

function timeline(turn, readStep) {
  const root = element("ol", { className: "timeline", ariaLabel: "Steps" });
  const below = new Map(turn.steps.map(({ id }) => [id, element("ol", {})]));
  turn.steps.forEach((step, index) => {
    const body = element("div", { className: "stack" });
    const node = element("details", { className: "step" }, summary(step, turn), body);
    node.ontoggle = async () => {
      if (!node.open || body.dataset.read) return;
      body.replaceChildren(state("Loading…"));
      try {
        const { steps, no_text } = await readStep(index);
        body.replaceChildren(...(no_text ? [note(NO_TEXT[no_text])] : stepText(steps[index])));
        body.dataset.read = "yes";
      } catch (error) {
        body.replaceChildren(state("This could not be loaded. Open it again."));
        report(error);
      }
    };
    (below.get(step.parent) ?? root).append(element("li", {}, node, below.get(step.id)));
  });
  return root;
}

export async function turn({ user, session, turn: number, attempt }, { load }) {
  const readSteps = (fields) => load(routeOf({ user, session }, `/turns/${Number(number)}`, fields));
  const found = await readSteps({ attempt, limit: 0 });
  const other = (each, index) => {
    const label = each.error ? `Attempt ${index + 1}, failed` : `Attempt ${index + 1}, saved`;
    return each.attempt === found.attempt ? label : link(label, { view: "turn", user, session, turn: number, attempt: each.attempt });
  };
  const back = link("Conversation", { view: "conversation", user, session });
  const spent = found.usage ? [when(found.started_at), duration(found.seconds), tokens(found.usage), cost(found.cost_usd)] : [];
  return [
    heading(`${found.error ? "Failed turn" : "Turn"} ${found.turn}`),
    facts(back, found.user, ...spent),
    found.attempts.some((each) => each.attempt !== found.attempt) && facts(...found.attempts.map(other)),
    found.prompt && captioned("The user wrote", said(found.prompt)),
    found.error && note(badge(found.error.code, "failed"), " ", found.error.message),
    found.no_text ? note(NO_TEXT[found.no_text]) : !found.steps.length && state("No step was recorded."),
    timeline(found, (start) => readSteps({ attempt: found.attempt, start, limit: 1 })),
  ].filter(Boolean);
}
