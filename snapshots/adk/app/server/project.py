"""What this project's answers chose. `copier update` writes it.

Its imports are late, so that a command waits only for what it uses.
"""

from collections.abc import Callable
from typing import Any

from .adapters.contract import Adapter, Setup
from .core.patches import verify
from .core.project import Project
from .core.settings import Settings
from .stores.cache import Cache
from .stores.contract import Store
from .turns.replicas import ACROSS_REPLICAS
from .turns.values import Feature
from .web.server import Server

PROJECT = Project(
    name="My Agent",
    model="gemini-flash-latest",
    framework="adk",
    provider="gemini",
    durable=True,
)  # fmt: skip
COORDINATION = ACROSS_REPLICAS


def adapter(build_agent: Callable[[], Any], setup: Setup) -> Adapter:
    from .adapters.adk.patches import PACKAGE, RELIED_ON

    verify(PACKAGE, RELIED_ON)
    from .adapters.adk.adapter import AdkAdapter

    return AdkAdapter(build_agent, setup)


def store(settings: Settings, cache: Cache[Any]) -> Store:
    from .stores.sqlite.store import SqliteStore

    return SqliteStore(settings, cache)


def features(server: Server) -> list[Feature]:
    from .extras.chat_page.feature import ChatPageFeature
    from .extras.memory.feature import MemoryFeature
    from .protocols.chat_completions.routes import ChatCompletionsFeature

    return [
        ChatCompletionsFeature(server),
        ChatPageFeature(server),
        MemoryFeature(server),
    ]
