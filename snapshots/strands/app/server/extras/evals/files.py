"""Cases as YAML files, in which nothing is said twice."""

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile
from pathlib import Path
from typing import Any

import yaml  # type: ignore[import-untyped, unused-ignore]
from pydantic import ValidationError

from ...core.files import decode
from ...providers.masking import keys_in_environment
from .case import Case, ModelStep, model_steps
from .comments import with_comments
from .privacy import without_secrets

SUFFIXES = (".yaml", ".yml")
INHERITED = {"instructions": "", "tools": {}, "format": {}}
TAG = "tag:yaml.org,2002:"


class CaseError(ValueError):
    """Its text names the file, the line and the cause."""


class _Loader(yaml.CSafeLoader):  # type: ignore[misc, unused-ignore]
    """With JSON's types alone, so `no`, `12:30` and a date stay text."""

    yaml_implicit_resolvers: Any = {}


class _Dumper(yaml.SafeDumper):  # type: ignore[misc, unused-ignore]
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> Any:
        style = '"' if re.search("[\x85\u2028\u2029]", value) else "|" if "\n" in value else style
        return super().represent_scalar(tag, value, style)


for _type, _pattern in {
    "null": r"null|~|",
    "bool": r"[Tt]rue|[Ff]alse",
    "int": r"-?(0|[1-9][0-9]*)",
    "float": r"-?[0-9]+\.[0-9]+(e[-+][0-9]+)?",
}.items():
    _Loader.add_implicit_resolver(TAG + _type, re.compile(f"({_pattern})$"), None)  # type: ignore[no-untyped-call, unused-ignore]


def case_files(folder: Path, names: Sequence[str] = ()) -> dict[str, Path]:
    """By name: all, or those that are named."""
    found: dict[str, Path] = {}
    for path in sorted(folder.rglob("[!.]*")):
        name = path.relative_to(folder).with_suffix("").as_posix()
        if path.suffix.lower() in SUFFIXES and found.setdefault(name, path) != path:
            raise CaseError(f"{path}: {found[name].name} has the same name. Rename one.")
    if unknown := [name for name in names if name not in found]:
        raise CaseError(f"{folder} has no case {unknown[0]!r}.")
    return {name: path for name, path in found.items() if name in names or not names}


def load_cases(folder: Path, names: Sequence[str] = ()) -> list[Case]:
    return [load_case(path, name) for name, path in case_files(folder, names).items()]


def load_case(path: Path, name: str) -> Case:
    try:
        text = decode(path.read_bytes())
    except (OSError, ValueError) as error:
        raise CaseError(f"{path}: it cannot be read: {error}") from None
    try:
        root = (loader := _Loader(text)).get_single_node()
        for key in _repeated(root):
            raise CaseError(f"{path}:{key.start_mark.line + 1}: `{key.value}` is given twice")
        case = Case.model_validate(loader.construct_document(root) if root else {})
    except yaml.MarkedYAMLError as error:
        line = mark.line + 1 if (mark := error.problem_mark) else 1
        begun = f" ({error.context}, from line {at.line + 1})" if (at := error.context_mark) else ""
        raise CaseError(f"{path}:{line}: {error.problem}{begun}") from None
    except yaml.reader.ReaderError as error:
        line = text.encode()[: error.position].count(b"\n") + 1
        raise CaseError(f"{path}:{line}: {error.reason}") from None
    except ValidationError as error:
        problems = (f"{path}:{_describe(root, problem)}" for problem in error.errors())
        raise CaseError("\n".join(problems)) from None
    case.name = name
    _spell_out(case)
    return case


def as_yaml(case: Case) -> str:
    case = case.model_copy(deep=True)
    _shorten(case)
    fields = case.model_dump(mode="json", exclude_defaults=True, by_alias=True)
    return str(yaml.dump(fields, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=100))


def rewrite(path: Path, case: Case) -> None:
    """Its comments stay, and it gains no key from the settings or from a tool that has run."""
    old = decode(path.read_bytes())
    new = as_yaml(without_secrets(case, keys_in_environment(), harmless=old))
    path.write_text(with_comments(old, new), "utf-8", newline="\n")


def _requests(case: Case) -> Iterator[ModelStep]:
    steps = (step for turn in case.turns for step in model_steps(turn.steps))
    return (step for step in steps if step.sent is not None)


def _spell_out(case: Case) -> None:
    latest: dict[str, ModelStep] = {}
    for step in _requests(case):
        before, items = vars(latest.get(step.agent, ModelStep())), step.sent or []
        step.sent = []
        for item in items:
            step.sent += (before["sent"] or [])[:item] if isinstance(item, int) else [item]
        for name, nothing in INHERITED.items():
            if getattr(step, name) is None:
                setattr(step, name, before[name] or nothing)
        latest[step.agent] = step


def _shorten(case: Case) -> None:
    latest: dict[str, ModelStep] = {}
    for step in _requests(case):
        before, sent = vars(latest.get(step.agent, ModelStep())), step.sent or []
        latest[step.agent] = step.model_copy()
        pairs = zip(before["sent"] or [], sent, strict=False)
        if same := len([*takewhile(lambda pair: pair[0] == pair[1], pairs)]):
            step.sent = [same, *sent[same:]]
        for name, nothing in INHERITED.items():
            if getattr(step, name) == (before[name] or nothing):
                setattr(step, name, None)


def _repeated(root: Any) -> Iterator[Any]:
    """The keys that would replace an earlier one in silence."""
    waiting, seen = [root], set[int]()
    while waiting:
        if id(node := waiting.pop()) in seen:
            continue
        seen.add(id(node))
        if isinstance(node, yaml.SequenceNode):
            waiting += node.value
        elif isinstance(node, yaml.MappingNode):
            keys = [key.value for key, _ in node.value]
            yield from (key for n, (key, _) in enumerate(node.value) if key.value in keys[:n])
            waiting += [value for _, value in node.value]


def _describe(node: Any, problem: Any) -> str:
    line, place = node.start_mark.line if node else 0, [*problem["loc"]]
    for part in place:
        if isinstance(node, yaml.SequenceNode) and isinstance(part, int):
            line = (node := node.value[part]).start_mark.line
        for key, value in node.value if isinstance(node, yaml.MappingNode) else ():
            if key.value == part:
                line, node = key.start_mark.line, value
    causes = {
        "extra_forbidden": "there is no such field here",
        "string_type": "it must be text. Put it in quotes",
        "model_type": "it must have fields, each as `name: value`",
    }
    cause = causes.get(problem["type"]) or problem["msg"].removeprefix("Value error, ")
    names = [part for part in place if isinstance(part, str) and part.isidentifier()]
    return f"{line + 1}: `{names[-1]}`: {cause}" if names else f"{line + 1}: {cause}"
