"""What the model is told of a tool that raised. An exception's text may hold secrets."""

import logging
from dis import opname

from ..core.errors import ToolError, causes
from ..core.owner import is_owners, is_owners_file

logger = logging.getLogger(__name__)
MISTAKES = (ValueError, TypeError, LookupError)
"""The built-in ways to say that an argument is wrong."""


def tool_failure(
    error: BaseException, *meant_for_model: type[BaseException], corrects: bool = False
) -> str:
    """Give `corrects` where the bare framework shows the model a tool's exception."""
    if isinstance(error, (ToolError, *meant_for_model)) or (corrects and is_correction(error)):
        return f"Error: {error}"
    logger.warning("a tool failed", exc_info=error)
    return f"Error: the tool failed with {type(error).__name__}."


def is_correction(error: BaseException) -> bool:
    """Whether the owner wrote its text, to say what is wrong with a call."""
    if "is_correction" in vars(error):  # one that is replayed has no traceback
        return bool(vars(error)["is_correction"])
    kind = type(error)
    if kind.__module__ == "builtins":
        is_fitting = isinstance(error, MISTAKES)
    else:
        is_fitting = is_owners(kind.__module__) and not isinstance(error, OSError)
    if not (is_fitting and _is_raised_by_owner(error)):
        return False
    _, *wrapped = causes(error)
    return not any(_quotes(error, cause) and not is_correction(cause) for cause in wrapped)


def _is_raised_by_owner(error: BaseException) -> bool:
    """By a `raise`. Compiled code such as `int()` has no frame, and quotes what it was given."""
    place = error.__traceback__
    while place and place.tb_next:
        place = place.tb_next
    if not place:
        return False
    code = place.tb_frame.f_code
    return (
        is_owners_file(code.co_filename) and opname[code.co_code[place.tb_lasti]] == "RAISE_VARARGS"
    )


def _quotes(error: BaseException, cause: BaseException) -> bool:
    texts = (str(cause), repr(cause), *(arg for arg in cause.args if isinstance(arg, str)))
    return any(text and text in str(error) for text in texts)
