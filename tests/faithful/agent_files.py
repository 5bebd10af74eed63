"""What the tests know of agent files. They cannot import one: its framework is not installed."""

import ast
from contextlib import suppress
from functools import cache

from tests.faithful.project import oracle
from tests.harness.projects import AGENTS


def folder(framework):
    return AGENTS / framework / "faithful"


def names(framework):
    return sorted(path.stem for path in folder(framework).glob("[!_]*.py") if path.stem != "bare")


@cache
def constants(framework, name):
    """The file's literal constants and its conversations."""
    path = folder(framework) / f"{name}.py"
    found = {word: getattr(oracle, word) for word in oracle.__all__}
    for node in ast.parse(path.read_text(), path).body:
        match node:
            case ast.Assign([ast.Name(target)], value):
                if target.startswith(("CONVERSATION", "REQUIRES", "IGNORE")):
                    found[target] = eval(compile(ast.Expression(value), path, "eval"), found)
                elif target.isupper():
                    with suppress(ValueError):
                        found[target] = ast.literal_eval(value)
    return found


def conversations(framework, name):
    found = constants(framework, name)
    return {key: turns for key, turns in found.items() if key.startswith("CONVERSATION")}


def requirements(framework):
    lists = (constants(framework, name).get("REQUIRES", []) for name in names(framework))
    return sorted({package for packages in lists for package in packages})
