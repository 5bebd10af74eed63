"""Makes up a text that matches a regular expression, with the parser that `re` itself uses."""

import re
import string
from importlib import import_module
from typing import Any

PARSER, COMPILER = import_module("re._parser"), import_module("re._compiler")
LETTERS = "a1A" + string.printable


def matching(pattern: str, least: int) -> str:
    """It has at least so many characters, if the pattern allows that."""
    try:
        parsed = PARSER.parse(pattern)
    except re.error:  # another language's syntax
        return "a" * max(least, 1)
    texts = [_write(parsed, repeats) for repeats in range(1, least + 2)]
    return next((text for text in texts if len(text) >= least), texts[-1])


def _write(parts: Any, repeats: int) -> str:
    text = ""
    for kind, value in parts:
        if kind.name == "LITERAL":
            text += chr(value)
        elif kind.name == "BRANCH":
            text += _write(value[1][0], repeats)
        elif kind.name == "SUBPATTERN":
            text += _write(value[-1], repeats)
        elif kind.name.endswith("_REPEAT"):
            text += _write(value[2], repeats) * min(max(value[0], repeats), value[1])
        elif kind.name in ("IN", "ANY", "NOT_LITERAL"):
            one = COMPILER.compile(PARSER.SubPattern(parts.state, [(kind, value)]))
            text += next(filter(one.match, LETTERS), "")
    return text
