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
    model="gemini-flash-latest",
    framework="adk",
    provider="gemini",
    durable=True,
    guest=False,
)  # fmt: skip
COORDINATION = WITH_JOBS


def adapter(build_agent: Callable[[], Any], setup: Setup) -> Adapter:
    from .adapters.adk.patches import PACKAGE, RELIED_ON

    verify(PACKAGE, RELIED_ON)
    from .adapters.adk.adapter import AdkAdapter

    return AdkAdapter(build_agent, setup)


def store(settings: Settings, cache: Cache[Any]) -> Store:
    from .stores.sqlite.search import SearchingSqliteStore

    return SearchingSqliteStore(settings, cache)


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
    from .extras.chat_page.feature import ChatPageFeature
    from .extras.documents.feature import DocumentsFeature
    from .extras.jobs.feature import JobsFeature
    from .extras.memory.feature import MemoryFeature
    from .protocols.chat_completions.routes import ChatCompletionsFeature

    return [
        Pointers(server.store),
        ChatCompletionsFeature(server),
        ChatPageFeature(server),
        DocumentsFeature(server),
        JobsFeature(server),
        MemoryFeature(server),
    ]
