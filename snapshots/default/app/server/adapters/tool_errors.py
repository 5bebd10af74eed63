"""What the model is told of a tool that raised. An exception's text may hold secrets."""

import logging
import sys
import sysconfig
from dis import opname
from pathlib import Path

from app.server.errors import ToolError, causes

logger = logging.getLogger(__name__)
MISTAKES = (ValueError, TypeError, LookupError)
"""The built-in ways to say that an argument is wrong."""
SERVER = Path(__file__).parents[1]
STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib"))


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
    kind = type(error)
    if kind.__module__ == "builtins":
        is_fitting = isinstance(error, MISTAKES)
    else:
        home = getattr(sys.modules.get(kind.__module__), "__file__", None)
        is_fitting = _is_owners(home) and not isinstance(error, OSError)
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
    return _is_owners(code.co_filename) and opname[code.co_code[place.tb_lasti]] == "RAISE_VARARGS"


def _is_owners(file: str | None) -> bool:
    if not file or not (path := Path(file)).is_file():
        return False
    if path.is_relative_to(SERVER.parent):  # which may itself be installed
        return not path.is_relative_to(SERVER)
    is_installed = {"site-packages", "dist-packages"} & set(path.parts)
    return not (is_installed or path.is_relative_to(STANDARD_LIBRARY))


def _quotes(error: BaseException, cause: BaseException) -> bool:
    texts = (str(cause), repr(cause), *(arg for arg in cause.args if isinstance(arg, str)))
    return any(text and text in str(error) for text in texts)
