"""Logging that holds no prompts or keys, unless AGENT_LOG_LEVEL=debug asks for everything."""

import logging
import traceback

from .errors import causes
from .owner import PACKAGE

LINE = "%(asctime)s %(levelname)s %(name)s %(message)s"


class QuietFormatter(logging.Formatter):
    """Keeps where and what kind. Libraries' messages and exception texts quote prompts and keys."""

    def format(self, record: logging.LogRecord) -> str:
        ours = f"{record.name}.".startswith((f"{PACKAGE}.", "uvicorn."))
        if ours and not record.exc_info:
            return super().format(record)
        quiet = logging.makeLogRecord(vars(record) | {"exc_info": None, "exc_text": None})
        if not ours:
            quiet.msg = "%s:%d logged a message (AGENT_LOG_LEVEL=debug shows it)"
            quiet.args = (record.filename, record.lineno)
        lines = [super().format(quiet)]
        for error in causes(record.exc_info[1] if record.exc_info else None):
            lines.append(f"{type(error).__name__} (AGENT_LOG_LEVEL=debug shows its text) at:")
            frames = traceback.walk_tb(error.__traceback__)
            places = [f"  {frame.f_code.co_filename}:{line}" for frame, line in frames]
            lines += [place for place in places[:-3] if "site-packages" not in place] + places[-3:]
        return "\n".join(lines)


def configure(level: str) -> None:
    """Set up logging, unless the owner already has."""
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter(LINE) if level == "debug" else QuietFormatter(LINE))
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.getLogger(PACKAGE).setLevel(level.upper())
    logging.captureWarnings(True)  # pydantic quotes the values that it warns about
