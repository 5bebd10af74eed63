// Numbers and times in words. What is not known is never shown as zero.

export const count = (number) => number.toLocaleString("en");
export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const when = (time) => new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

export function dollars(amount) {
  const digits = amount > 0 && amount < 0.1 ? { maximumSignificantDigits: 2 } : {};
  return amount.toLocaleString("en", { style: "currency", currency: "USD", ...digits });
}

export const cost = (amount) => (amount === null ? "cost unknown" : dollars(amount));

export function duration(seconds) {
  if (seconds === null) return "never ended";
  return seconds < 1 ? `${Math.round(seconds * 1000)} ms` : `${seconds.toFixed(1)} s`;
}

export function tokens({ input_tokens, output_tokens, cached_input_tokens: cached, reasoning_tokens: reasoning }) {
  if (!input_tokens && !output_tokens) return "no tokens counted";
  const ofThem = (number, kind) => (number ? ` (${count(number)} ${kind})` : "");
  return `${counted(input_tokens, "token")} in${ofThem(cached, "cached")}, ${count(output_tokens)} out${ofThem(reasoning, "reasoning")}`;
}
