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
from .turns.values import Feature
from .turns.watching import Coordination
from .web.server import Server

PROJECT = Project(
    name="My Agent",
    model="gpt-5.4-mini",
    framework="autogen",
    provider="openai",
    durable=False,
    guest=False,
)  # fmt: skip
COORDINATION = Coordination()


def adapter(build_agent: Callable[[], Any], setup: Setup) -> Adapter:
    from .adapters.autogen.patches import PACKAGE, RELIED_ON

    verify(PACKAGE, RELIED_ON)
    from .adapters.autogen.adapter import AutoGenAdapter

    return AutoGenAdapter(build_agent, setup)


def store(settings: Settings, cache: Cache[Any]) -> Store:
    from .stores import deltas
    from .stores.memory.store import MemoryStore

    return MemoryStore(settings, cache, deltas.make)


def features(server: Server) -> list[Feature]:
    from .extras.memory.feature import MemoryFeature

    return [
        MemoryFeature(server),
    ]
