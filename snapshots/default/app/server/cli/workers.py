"""The server's processes, and an exit status that says when they could not start."""

import logging
import os
import sys
import traceback
from collections.abc import Iterator
from functools import partial
from importlib import import_module
from pathlib import Path
from socket import socket
from types import ModuleType
from typing import Any

import uvicorn
from uvicorn.config import STARTUP_FAILURE
from uvicorn.supervisors import Multiprocess
from uvicorn.supervisors.statreload import StatReload

from ..core import environment, process
from ..core.owner import PACKAGE, SERVER
from ..core.settings import Settings, load_settings

logger = logging.getLogger(__name__)
SDKS = {"anthropic", "botocore", "google.genai", "litellm", "openai"}
APP = f"{PACKAGE}.main:app"
NOT_SOURCE = {"node_modules", "site-packages", "__pycache__"}
OF_AN_ENVIRONMENT = {"pyvenv.cfg", "conda-meta"}
NOT_YET_RUN: list[ModuleType] = []
"""The owner's packages around the server, outermost first: see `__main__.py`."""


def take_process() -> Settings:
    """In each process, before the owner's files are imported."""
    settings = load_settings(Settings)
    ours = (environment.PREFIX, environment.SECOND_PREFIX)
    only_in_file = {name.upper() for name in environment.unloaded()} - {"PORT"}
    unseen = {name for name in only_in_file if not name.startswith(ours)}
    process.take(settings.log_level)
    if unseen and "." in PACKAGE and SDKS & sys.modules.keys():
        logger.warning(
            "your package's __init__.py ran before .env was read, so a client that it made did not "
            "see %s. Load the file first, with load_dotenv() there, or start with: python %s serve",
            ", ".join(sorted(unseen)),
            SERVER.parent,
        )
    if "_AGENT_SCRIPTED_MODEL" in os.environ:  # a worker of `serve --demo`
        from ...demo.offline import divert

        divert()
    return settings


def run(**options: Any) -> None:
    if options["reload"]:
        config = uvicorn.Config(APP, **options)
        return Reload(config, partial(_serve_anew, config), [config.bind_socket()]).run()
    if (options["workers"] or int(os.environ.get("WEB_CONCURRENCY", 1))) == 1:
        run_packages()
        return uvicorn.run(APP, **options)
    config = uvicorn.Config(f"{__name__}:load_app", factory=True, **options)
    supervisor = Multiprocess(config, sockets=[config.bind_socket()])
    supervisor.run()
    if any(worker.exitcode == STARTUP_FAILURE for worker in supervisor.processes):
        sys.exit(STARTUP_FAILURE)


def load_app() -> Any:
    """A worker that ends with any other status is started again, without end."""
    try:
        take_process()
        run_packages()
        return import_module(".main", PACKAGE).app
    except SystemExit as error:
        print(error, file=sys.stderr)
    except Exception:
        traceback.print_exc()
    sys.exit(STARTUP_FAILURE)


def _serve_anew(config: uvicorn.Config, sockets: list[socket] | None) -> None:
    take_process()
    run_packages()
    uvicorn.Server(config).run(sockets)


def run_packages() -> None:
    while NOT_YET_RUN:
        spec: Any = (package := NOT_YET_RUN.pop(0)).__spec__
        spec.loader.exec_module(package)


class Reload(StatReload):
    """Watches the working folder. Uvicorn's own would also go through every installed package."""

    def iter_py_files(self) -> Iterator[Path]:
        top = SERVER.parents[PACKAGE.count(".")]
        for root in {Path.cwd(), Path.cwd() if top.is_relative_to(Path.cwd()) else top}:
            for folder, inner, files in os.walk(root):
                inner[:] = [name for name in inner if name[0] != "." and name not in NOT_SOURCE]
                if OF_AN_ENVIRONMENT & {*inner, *files} and folder != str(root):
                    inner.clear()
                yield from (Path(folder, name) for name in files if name.endswith(".py"))
