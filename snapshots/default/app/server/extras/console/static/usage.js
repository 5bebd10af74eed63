// Tokens and cost by day, user and agent.

import { link, query } from "./address.js";
import { chart } from "./chart.js";
import { count, counted, dollars, tokens } from "./figures.js";
import { choiceField, facts, filters, heading, note, state, whoseFields } from "./parts.js";
import { element } from "./shared/dom.js";

const DAY_MS = 86_400_000;
const MOST_USERS = 50;
const PERIODS = ["7", "30", "90"].map((days) => [days, `${days} days`]);
const IDLE = { input_tokens: 0, output_tokens: 0, unpriced_calls: 0, cost_usd: null };

function spent({ cost_usd, unpriced_calls }) {
  if (cost_usd === null) return unpriced_calls ? "unknown" : "none counted";
  return unpriced_calls ? `at least ${dollars(cost_usd)}` : dollars(cost_usd);
}

/** With the days on which nothing happened. This machine's clock may not be the server's. */
function everyDay(used, length) {
  const times = used.map(({ day }) => Date.parse(day));
  const last = Math.max(times.at(-1), Math.min(Date.now(), times[0] + (length - 1) * DAY_MS));
  const dayAt = (_, index) => new Date(last - (length - 1 - index) * DAY_MS).toISOString().slice(0, 10);
  return Array.from({ length }, dayAt).map((day) => used.find((each) => each.day === day) ?? { day, ...IDLE });
}

function charts(days) {
  const used = days.map((each) => ({ day: each.day, parts: [each.input_tokens, each.output_tokens], text: tokens(each) }));
  const paid = days.map((each) => ({ day: each.day, parts: [each.cost_usd ?? 0], text: spent(each), isUnknown: each.unpriced_calls > 0 }));
  return [
    chart("Tokens by UTC day", used, count, { part0: "in", part1: "out" }),
    chart("Cost by UTC day", paid, dollars, { part0: "estimated", unknown: "unknown" }),
  ];
}

function table(caption, name, rows, label) {
  const line = (tag, first, ...rest) => element("tr", {}, element("th", {}, first), ...rest.map((cell) => element(tag, {}, cell)));
  const figures = (each) => line("td", label(each), ...[each.turns, each.failed_turns, each.input_tokens, each.output_tokens].map(count), spent(each));
  const head = element("thead", {}, line("th", name, "Turns", "Failed", "Tokens in", "Out", "Cost"));
  return element("div", { className: "sheet" }, element("table", {}, element("caption", {}, caption), head, element("tbody", {}, ...rows.map(figures))));
}

export async function usage({ user, agent, days = "30" }, { load }) {
  const found = await load(`admin/usage?${query({ user, agent, days })}`);
  const form = filters("usage", "Show", ...(await whoseFields({ user, agent }, load)), choiceField("Period", "days", PERIODS, days));
  if (!found.days.length) return [heading("Usage"), form, state("Nothing was used in this period.")];
  const { total, users } = found;
  const userLink = (each) => (each.user ? link(each.user, { view: "conversations", user: each.user }) : "Erased or deleted");
  return [
    heading("Usage"),
    form,
    facts(counted(total.turns, "turn"), tokens(total), `cost ${spent(total)}`),
    total.unpriced_calls > 0 && note(`No price is known for ${counted(total.unpriced_calls, "model call")}, so the real cost is higher.`),
    ...charts(everyDay(found.days, Number(days))),
    table("By day", "Day", found.days.toReversed(), (each) => each.day),
    table("By agent", "Agent", found.agents, (each) => each.agent),
    table(users.length > MOST_USERS ? `The ${MOST_USERS} users with the most tokens` : "By user", "User", users.slice(0, MOST_USERS), userLink),
  ].filter(Boolean);
}
