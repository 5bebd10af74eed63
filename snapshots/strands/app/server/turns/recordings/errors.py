"""Why a recorded turn cannot go on."""

from ...core.errors import ApiError, ToolError

REPEATABLE = "If it is safe to run twice, name it in create_app(..., repeatable=[...])."
MAY_HAVE_RUN = "Error: this call was interrupted, and may have run. Check before you repeat it."


class DivergedError(ApiError):
    """Another attempt would end the same way, until the code is changed."""

    def __init__(self, reason: str) -> None:
        super().__init__("turn_failed", f"The turn cannot go on from its saved steps: {reason}")


class CutOffError(DivergedError, ToolError):
    """For code that has no model to tell. It may catch this."""

    def __init__(self, name: str) -> None:
        super().__init__(f"{name} was interrupted, and may have run. {REPEATABLE}")


def not_reached(name: str) -> DivergedError:
    return DivergedError(
        f"{name} has run, and the agent no longer gets to that call, so going on might run it "
        "twice. Either its code has changed, or it puts something into its messages that differs "
        "in each run: get that with current_turn().step(). Go back to the earlier code and "
        "resume, or send a new prompt."
    )


def not_kept(name: str) -> DivergedError:
    return DivergedError(
        f"{name} has run, and what it returned or changed cannot be restored. {REPEATABLE}"
    )


def blocks_loop(name: str) -> DivergedError:
    return DivergedError(
        f"{name} may have run, since it is called in a way that blocks the event loop, which "
        f"saves the steps. Await it, or call it from a plain function. {REPEATABLE}"
    )
