"""Logging that holds no prompts or keys, unless AGENT_LOG_LEVEL=debug asks for everything."""

import logging
import traceback
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

from .errors import causes
from .owner import PACKAGE, SERVER, is_owners_file

LINE = "%(asctime)s %(levelname)s %(name)s %(message)s"
OWN = (f"{PACKAGE}.server", f"{PACKAGE}.turn")


def keep_own_quiet(level: str | None) -> None:
    """The server's own records, for any handler. With no level, the application's stands."""
    for logger in _own_loggers():
        (logger.removeFilter if level == "debug" else logger.addFilter)(_without_exception_text)
    if level:
        for name in OWN:
            logging.getLogger(name).setLevel(level.upper())


@cache
def _own_loggers() -> list[logging.Logger]:
    """A logger's filter does not see its children's records, and some modules are imported late."""
    modules = (file.relative_to(SERVER).with_suffix("").parts for file in SERVER.rglob("*.py"))
    names = (".".join((OWN[0], *parts)).removesuffix(".__init__") for parts in modules)
    return [logging.getLogger(name) for name in (*OWN, *names)]


def _without_exception_text(record: logging.LogRecord) -> bool:
    """Keeps where and what kind."""
    if record.exc_info:
        lines = [record.getMessage()]
        for error in causes(record.exc_info[1]):
            lines.append(f"{type(error).__name__} (AGENT_LOG_LEVEL=debug shows its text) at:")
            frames = traceback.walk_tb(error.__traceback__)
            places = [f"  {frame.f_code.co_filename}:{line}" for frame, line in frames]
            lines += [place for place in places[:-3] if "site-packages" not in place] + places[-3:]
        record.msg, record.args = "\n".join(lines), ()
        record.exc_info = record.exc_text = None
    return True


class QuietFormatter(logging.Formatter):
    """Libraries' messages and exception texts quote prompts and keys."""

    def format(self, record: logging.LogRecord) -> str:
        quiet = logging.makeLogRecord(vars(record))
        is_ours = f"{record.name}.".startswith((f"{PACKAGE}.", "uvicorn."))
        if not (is_ours or is_owners_file(record.pathname)):
            quiet.msg = "%s:%d logged a message (AGENT_LOG_LEVEL=debug shows it)"
            quiet.args = (record.filename, record.lineno)
        _without_exception_text(quiet)
        return super().format(quiet)


@contextmanager
def configured(level: str) -> Iterator[None]:
    """The whole process's logging, unless the owner has set that up."""
    root, package = logging.getLogger(), logging.getLogger(PACKAGE)
    with ExitStack() as undo:
        undo.callback(package.setLevel, package.level)
        package.setLevel(level.upper())
        if not root.handlers:
            handler = logging.StreamHandler()
            handler.setFormatter((logging.Formatter if level == "debug" else QuietFormatter)(LINE))
            root.addHandler(handler)
            undo.callback(root.removeHandler, handler)
            logging.captureWarnings(True)  # pydantic quotes the values that it warns about
            undo.callback(logging.captureWarnings, False)
        yield
