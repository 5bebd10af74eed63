"""What this project's answers chose. `copier update` writes it.

Its imports are late, so that a command waits only for what it uses.
"""

from collections.abc import Callable
from typing import Any

from .adapters.contract import Adapter, Setup
from .core.patches import verify
from .core.project import Project
from .core.settings import Settings
from .sessions.repository import Dependent
from .stores.cache import Cache
from .stores.contract import Store
from .turns.replicas import ACROSS_REPLICAS
from .turns.values import Feature
from .web.server import Server

PROJECT = Project(
    name="My Agent",
    model="gpt-5.4-mini",
    framework="strands",
    provider="openai",
    durable=True,
    guest=True,
)  # fmt: skip
COORDINATION = ACROSS_REPLICAS


def adapter(build_agent: Callable[[], Any], setup: Setup) -> Adapter:
    from .adapters.strands.patches import PACKAGE, RELIED_ON

    verify(PACKAGE, RELIED_ON)
    from .adapters.strands.adapter import StrandsAdapter

    return StrandsAdapter(build_agent, setup)


def store(settings: Settings, cache: Cache[Any]) -> Store:
    from .stores.sqlite.store import SqliteStore

    return SqliteStore(settings, cache, guest=True)


def dependents(settings: Settings, store: Store) -> list[Dependent]:
    """What a delete needs of the features, for `agent sessions`, which makes no server."""
    from .extras.console.usage import Ledger

    return [
        Ledger(store),
    ]


def features(server: Server) -> list[Feature]:
    from .extras.chat_page.feature import ChatPageFeature
    from .extras.console.feature import ConsoleFeature

    return [
        ChatPageFeature(server),
        ConsoleFeature(server),
    ]
