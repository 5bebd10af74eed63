"""Carries a YAML file's comments over to its new text, each above the field that it was with."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import yaml  # type: ignore[import-untyped, unused-ignore]

HEADING = re.compile(r"(?:#.*\n|\n)*")
BREAK = re.compile("[\n\x85\u2028\u2029]")
Place = tuple[str | int, ...]


def with_comments(old: str, new: str) -> str:
    old = re.sub(r"\r\n?", "\n", old) + "\n"
    old = old.removeprefix(heading := "".join(HEADING.findall(old)[:1]))
    if "#" not in old:
        return heading + new
    were, are, lines = _places(old), _places(new), new.split("\n")
    above = defaultdict[int, list[str]](list)
    for line, text, is_alone in _comments(old):
        later = [place for place, at in were.items() if at > line]
        earlier = [place for place, at in were.items() if at <= line]
        place = next(iter(later[:1] if is_alone else earlier[-1:]), ())
        while place and place not in are:
            place = place[:-1]
        above[are.get(place, len(lines) - 1)].append(text)
    for number, texts in above.items():
        indent = lines[number].removesuffix(lines[number].lstrip(" "))
        lines[number] = "".join(f"{indent}{text}\n" for text in texts) + lines[number]
    return heading + "\n".join(lines)


def _places(text: str) -> dict[Place, int]:
    """The line of each field and item, in their order."""
    found, seen = dict[Place, int](), set[int]()

    def walk(node: Any, place: Place) -> None:
        if isinstance(node, yaml.ScalarNode) or id(node) in seen:  # an alias
            return
        seen.add(id(node))
        for number, item in enumerate(node.value):
            first, inner = item if isinstance(item, tuple) else (item, item)
            name = first.value if isinstance(item, tuple) else number
            found[*place, name] = first.start_mark.line
            walk(inner, (*place, name))

    walk(yaml.compose(text, yaml.CSafeLoader), ())
    return found


def _comments(text: str) -> Iterator[tuple[int, str, bool]]:
    """Each with its line, and whether it has that to itself. A `#` in a value begins none."""
    lines, starts = BREAK.split(text), defaultdict[int, int](int)
    for token in yaml.scan(text, yaml.CSafeLoader):  # type: ignore[no-untyped-call, unused-ignore]
        first, last = token.start_mark, token.end_mark
        if isinstance(token, yaml.ScalarToken):
            is_block = token.style in ("|", ">")
            for number in range(first.line + is_block, last.line):
                starts[number] = len(lines[number])
            starts[last.line] = last.column
    for number, line in enumerate(lines):
        if (at := line.find("#", starts[number])) >= 0:
            yield number, line[at:].rstrip(), not line[:at].strip()
