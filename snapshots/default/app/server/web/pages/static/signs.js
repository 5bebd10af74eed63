// Markdown takes many signs for formatting that a model meant as they are. This puts those back.

// Chinese, Japanese, Korean and Thai put no space around a word that they stress.
const UNSPACED = String.raw`\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}\p{sc=Thai}\u3000-\u303f\uff00-\uffef`;
const BEFORE = new RegExp(String.raw`(^|[\s(\["'“‘«„¿¡—–>\p{Extended_Pictographic}\ufe0f${UNSPACED}])$`, "u");
const AFTER = new RegExp(String.raw`^($|[\s—–<${UNSPACED}]|['’-]\p{L}|[.,;:!?)\]"'”’»…]+(?![\w*]))`, "u");
const STRESSED = /^[\p{L}\p{N}\p{Extended_Pictographic}\p{Sc}*_`~[(\\"“‘«¿¡]/u;

const literal = (text) => ({ type: "literal", text });

function isFormatting({ text }, sign, before, after) {
  if (sign === "~" || !BEFORE.test(before) || !AFTER.test(after)) return false;
  if (sign === "__") return /\s/.test(text); // or it is a name, like __init__
  return sign.length === 2 || (STRESSED.test(text) && text[0] !== before.at(-1));
}

/** Inline tokens, with a `literal` wherever marked would have dropped a sign. */
export function keepSigns(tokens, outerBefore = "", outerAfter = "") {
  return tokens.flatMap((token, index) => {
    const { type, raw } = token;
    // Paths and patterns have far more backslashes than a model's escapes do.
    if (type === "escape") return literal(raw === "\\$" && /^\d/.test(tokens[index + 1]?.raw) ? "$" : raw);
    if (type === "br" && raw.startsWith("\\")) return [literal("\\"), token];
    if (!["em", "strong", "del"].includes(type)) return token;
    const before = (tokens[index - 1]?.raw ?? outerBefore).slice(-2);
    const after = tokens.slice(index + 1, index + 3).map((next) => next.raw).join("") || outerAfter;
    const sign = raw.slice(0, type === "strong" || raw.startsWith("~~") ? 2 : 1);
    if (isFormatting(token, sign, before, after)) return token;
    return [literal(sign), ...keepSigns(token.tokens, before, after), literal(sign)];
  });
}

/** Markdown drops a row's cells beyond those of the header, as when one holds a `|`. */
export function losesCells({ raw, header }) {
  const cells = (line) => line.trim().replace(/\\./g, "x").replace(/^\||\|$/g, "").split("|");
  return raw.split("\n").some((line) => cells(line).length > header.length);
}

/** A line like `[note]: text` is shown by no link, unless one names it. */
export const isUnused = ({ tag }, text) => text.toLowerCase().split(`[${tag}]`).length < 3;
