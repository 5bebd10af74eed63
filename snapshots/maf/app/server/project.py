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
    model="gpt-5.4-mini",
    framework="maf",
    provider="azure-openai",
    durable=True,
    guest=False,
)  # fmt: skip
COORDINATION = WITH_JOBS


def adapter(build_agent: Callable[[], Any], setup: Setup) -> Adapter:
    from .adapters.maf.patches import PACKAGE, RELIED_ON

    verify(PACKAGE, RELIED_ON)
    from .adapters.maf.adapter import MafAdapter

    return MafAdapter(build_agent, setup)


def store(settings: Settings, cache: Cache[Any]) -> Store:
    from .stores.sqlite.search import SearchingSqliteStore

    return SearchingSqliteStore(settings, cache)


def dependents(settings: Settings, store: Store) -> list[Dependent]:
    """What a delete needs of the features, for `agent sessions`, which makes no server."""
    from .core.settings import load_settings
    from .extras.console.usage import Ledger
    from .extras.memory.items import Limits
    from .extras.memory.storage import Storage

    return [
        Ledger(store),
        Storage(settings, load_settings(Limits), store),
    ]


def features(server: Server) -> list[Feature]:
    from .extras.chat_page.feature import ChatPageFeature
    from .extras.console.feature import ConsoleFeature
    from .extras.jobs.feature import JobsFeature
    from .extras.jwt.feature import JwtFeature
    from .extras.mcp.feature import McpFeature
    from .extras.memory.feature import MemoryFeature
    from .extras.telemetry.feature import TelemetryFeature
    from .protocols.a2a.routes import A2aFeature

    return [
        A2aFeature(server),
        ChatPageFeature(server),
        ConsoleFeature(server),
        JobsFeature(server),
        JwtFeature(server),
        McpFeature(server),
        MemoryFeature(server),
        TelemetryFeature(server),
    ]
