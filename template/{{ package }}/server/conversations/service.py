"""The parts of the server that conversations are made with."""

from typing import Protocol

from ..core.settings import Settings
from ..sessions.repository import Sessions
from ..turns.agent import Agent
from ..turns.scheduler import Scheduler
from ..turns.watching import Watcher

IMPORTED = (
    "The server did not have this conversation at this point, so it goes on from the text of your "
    "messages. What its tools had stored is gone."
)


class Service(Protocol):
    settings: Settings
    agent: Agent
    sessions: Sessions
    turns: Scheduler
    watcher: Watcher
