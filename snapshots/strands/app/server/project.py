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
from .turns.values import Feature
from .turns.watching import Coordination
from .web.server import Server

PROJECT = Project(
    name="My Agent",
    model="global.anthropic.claude-sonnet-4-6",
    framework="strands",
    provider="bedrock",
    durable=True,
    guest=False,
)  # fmt: skip
COORDINATION = Coordination()


def adapter(build_agent: Callable[[], Any], setup: Setup) -> Adapter:
    from .adapters.strands.patches import PACKAGE, RELIED_ON

    verify(PACKAGE, RELIED_ON)
    from .adapters.strands.adapter import StrandsAdapter

    return StrandsAdapter(build_agent, setup)


def store(settings: Settings, cache: Cache[Any]) -> Store:
    from .stores.agentcore.store import AgentCoreStore

    return AgentCoreStore(settings, cache)


def dependents(settings: Settings, store: Store) -> list[Dependent]:
    """What a delete needs of the features, for `agent sessions`, which makes no server."""
    from .conversations.pointers import Pointers
    from .core.settings import load_settings
    from .extras.console.usage import Ledger
    from .extras.memory.items import Limits
    from .extras.memory.storage import Storage

    return [
        Pointers(store),
        Ledger(store),
        Storage(settings, load_settings(Limits), store),
    ]


def features(server: Server) -> list[Feature]:
    from .conversations.pointers import Pointers
    from .extras.console.feature import ConsoleFeature
    from .extras.evals.feature import EvalsFeature
    from .extras.jwt.feature import JwtFeature
    from .extras.memory.feature import MemoryFeature
    from .protocols.ag_ui.routes import AgUiFeature

    return [
        Pointers(server.store),
        AgUiFeature(server),
        ConsoleFeature(server),
        EvalsFeature(server),
        JwtFeature(server),
        MemoryFeature(server),
    ]
