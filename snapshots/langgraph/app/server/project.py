"""What this project's answers chose. `copier update` writes it.

Its imports are late, so that a command waits only for what it uses.
"""

from collections.abc import Callable
from typing import Any

from .adapters.contract import Adapter, Setup
from .core.patches import verify
from .core.project import Project
from .core.settings import Settings
from .extras.jobs.scheduler import WITH_JOBS
from .sessions.repository import Dependent
from .stores.cache import Cache
from .stores.contract import Store
from .turns.values import Feature
from .web.server import Server

PROJECT = Project(
    name="My Agent",
    model="claude-sonnet-4-6",
    framework="langgraph",
    provider="anthropic",
    durable=True,
    guest=False,
)  # fmt: skip
COORDINATION = WITH_JOBS


def adapter(build_agent: Callable[[], Any], setup: Setup) -> Adapter:
    from .adapters.langgraph.patches import PACKAGE, RELIED_ON

    verify(PACKAGE, RELIED_ON)
    from .adapters.langgraph.adapter import LangGraphAdapter

    return LangGraphAdapter(build_agent, setup)


def store(settings: Settings, cache: Cache[Any]) -> Store:
    from .stores.postgres.store import PostgresStore

    return PostgresStore(settings, cache)


def dependents(settings: Settings, store: Store) -> list[Dependent]:
    """What a delete needs of the features, for `agent sessions`, which makes no server."""
    from .conversations.pointers import Pointers
    from .core.settings import load_settings
    from .extras.memory.items import Limits
    from .extras.memory.storage import Storage

    return [
        Pointers(store),
        Storage(settings, load_settings(Limits), store),
    ]


def features(server: Server) -> list[Feature]:
    from .conversations.pointers import Pointers
    from .extras.jobs.feature import JobsFeature
    from .extras.memory.feature import MemoryFeature
    from .extras.telemetry.feature import TelemetryFeature
    from .protocols.ag_ui.routes import AgUiFeature
    from .protocols.responses.routes import ResponsesFeature

    return [
        Pointers(server.store),
        AgUiFeature(server),
        ResponsesFeature(server),
        JobsFeature(server),
        MemoryFeature(server),
        TelemetryFeature(server),
    ]
