"""Which tool calls need a role's approval. Each adapter pauses at those in its framework's way."""

import inspect
import logging
from collections.abc import Callable, Mapping
from copy import deepcopy
from typing import Any

from ..core.errors import ApiError, StartupError
from ..core.events import ToolCall

logger = logging.getLogger(__name__)
Rule = str | Callable[[dict[str, Any]], str | None]
"""A role, or a function of the call's arguments that gives a role or None."""
MAX_ROLE = 64
UNAPPROVED = "Error: this call did not run. It needs an approval, which cannot be asked for here."
UNJUDGED = "Error: this call did not run, since its arguments do not tell who must approve it."


class UnjudgedError(ApiError):
    def __init__(self, tool: str) -> None:
        super().__init__(
            "forbidden",
            f"The server cannot tell who must approve `{tool}` with these arguments. Change them, "
            "or deny the call.",
        )


class Approvers:
    def __init__(self, given: Mapping[str, Rule] | None = None) -> None:
        """A name that ends in `?` is of a tool that may be missing at start-up."""
        given = given or {}
        for name, rule in given.items():
            if not _is_role(rule) and (not callable(rule) or inspect.iscoroutinefunction(rule)):
                raise StartupError(
                    f"approvers[{name!r}] must be a role of 1 to {MAX_ROLE} characters, or a plain "
                    "function of the call's arguments that gives a role or None."
                )
        self.rules = {name.removesuffix("?"): rule for name, rule in given.items()}
        self.expected = [name for name in given if not name.endswith("?")]

    def role(self, call: ToolCall) -> str | None:
        """Raises UnjudgedError if the owner's function fails, which must not pass for None."""
        if not callable(rule := self.rules.get(call.tool)):
            return rule
        try:
            role = rule(deepcopy(call.arguments))
        except (Exception, SystemExit) as error:
            logger.error("approvers[%r] raised, so its call cannot run", call.tool, exc_info=error)
            raise UnjudgedError(call.tool) from None
        if role is None or _is_role(role):
            return role
        logger.error("approvers[%r] gave a %s, and no role or None", call.tool, type(role).__name__)
        raise UnjudgedError(call.tool)

    def objection(self, call: ToolCall) -> str | None:
        """The result of a call that nobody with a role has approved, unless it may run."""
        try:
            return UNAPPROVED if self.role(call) else None
        except UnjudgedError:
            return UNJUDGED


NO_APPROVERS = Approvers()


def _is_role(role: object) -> bool:
    return isinstance(role, str) and 0 < len(role) <= MAX_ROLE and role.isprintable()
