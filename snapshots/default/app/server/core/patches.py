"""What the server relies on in a library, beyond its public interface. Start-up checks it all.

A library may change these in any release. Its names are text here, so that the check can come
before the code that would fail to import.
"""

import inspect
import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from importlib.metadata import version
from pkgutil import resolve_name
from typing import Any

from .errors import StartupError


@dataclass(frozen=True)
class Private:
    """Attributes that are read or written."""

    holder: str
    """`module`, or `module:Class`."""
    names: str
    """Separated by spaces. `new|old` is one that was renamed within the accepted versions."""
    sample: Callable[[Any], object] | None = None
    """Makes an instance of the class, for attributes that only an instance has."""

    def problems(self) -> Iterator[str]:
        holder = resolve_name(self.holder)
        if self.sample:
            with warnings.catch_warnings(action="ignore"):  # the owner may not use this class
                holder = self.sample(holder)
        for name in self.names.split():
            if not any(hasattr(holder, each) for each in name.split("|")):
                yield f"it has no {self.holder}.{name}"


@dataclass(frozen=True)
class Called:
    """A private function that is called or overridden."""

    function: str
    """`module:function`, or `module:Class.method`."""
    parameters: str
    """Its positional ones in order, then any that are passed by name, separated by spaces."""

    def problems(self) -> Iterator[str]:
        found = inspect.signature(resolve_name(self.function)).parameters
        known = self.parameters.split()
        in_order = [n for n, p in found.items() if p.kind <= p.POSITIONAL_OR_KEYWORD]
        positional = [name for name in known if name in in_order]
        variable = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
        required = {n for n, p in found.items() if p.default is p.empty and p.kind not in variable}
        fits = in_order[: len(positional)] == positional and required <= set(known) <= found.keys()
        if not fits:
            yield f"{self.function} takes ({', '.join(found)}), not ({', '.join(known)})"


class Patch(Called):
    """A function that is replaced, for the whole process."""


def verify(package: str, relied_on: Iterable[Private | Called]) -> None:
    problems: list[str] = []
    for each in relied_on:
        try:
            problems += each.problems()
        except (ImportError, AttributeError, TypeError, ValueError) as error:
            name = each.holder if isinstance(each, Private) else each.function
            problems.append(f"{name} is gone or has changed ({error})")
    if problems:
        raise StartupError(
            f"This server cannot work with {package} {version(package)}: {'; '.join(problems)}. "
            "Install a version in the range that the template allows, or run: uvx copier update"
        )
