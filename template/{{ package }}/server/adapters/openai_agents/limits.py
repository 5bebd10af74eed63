"""The SDK's default `max_turns` would stop a helper long before the turn's own limit."""

from agents import Runner, run


class _Unset(int):
    """The SDK's default, told apart from the same number as an owner's choice."""


def mark_default() -> None:
    """`as_tool()` reads the module's, and `Runner`'s methods have it in their signatures."""
    old = run.DEFAULT_MAX_TURNS
    vars(run)["DEFAULT_MAX_TURNS"] = default = _Unset(old)
    for name in ("run", "run_sync", "run_streamed"):
        method = getattr(Runner, name).__func__
        if "max_turns" in (method.__kwdefaults__ or ()):
            method.__kwdefaults__["max_turns"] = default
        else:
            method.__defaults__ = tuple(default if d is old else d for d in method.__defaults__)


def owners(max_turns: int | None) -> int | None:
    return None if isinstance(max_turns, _Unset) else max_turns
