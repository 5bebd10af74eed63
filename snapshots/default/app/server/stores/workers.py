"""For the stores that only one process can serve a session from."""

import os
import re
import sys

from ..core.errors import StartupError


def require_one_worker(why: str) -> None:
    # Workers inherit the command line of the uvicorn or gunicorn that started them.
    flag = re.search(r" (?:--workers[ =]|-w ?)(\d+)", " ".join(sys.argv))
    workers = flag[1] if flag else os.environ.get("WEB_CONCURRENCY", "1")
    if workers.isdecimal() and int(workers) > 1:
        raise StartupError(
            f"{why} Drop --workers and WEB_CONCURRENCY, or run: copier update --data store=sqlite"
        )
