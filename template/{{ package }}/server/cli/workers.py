"""The server's processes, and an exit status that says when they could not start."""

import gc
import os
import sys
import traceback
from importlib import import_module
from typing import Any

import uvicorn
from uvicorn.config import STARTUP_FAILURE
from uvicorn.supervisors import Multiprocess

from ..core.owner import PACKAGE

GARBAGE_THRESHOLD = 20_000
"""By default Python looks for garbage many times in each turn, and all through start-up."""


def run(**options: Any) -> None:
    gc.set_threshold(GARBAGE_THRESHOLD)
    if options["reload"] or (options["workers"] or int(os.environ.get("WEB_CONCURRENCY", 1))) == 1:
        return uvicorn.run(f"{PACKAGE}.main:app", **options)
    config = uvicorn.Config(f"{__name__}:load_app", factory=True, **options)
    supervisor = Multiprocess(config, sockets=[config.bind_socket()])
    supervisor.run()
    if any(worker.exitcode == STARTUP_FAILURE for worker in supervisor.processes):
        sys.exit(STARTUP_FAILURE)


def load_app() -> Any:
    """A worker that ends with any other status is started again, without end."""
    gc.set_threshold(GARBAGE_THRESHOLD)
    try:
        return import_module(".main", PACKAGE).app
    except SystemExit as error:
        print(error, file=sys.stderr)
    except Exception:
        traceback.print_exc()
    sys.exit(STARTUP_FAILURE)
