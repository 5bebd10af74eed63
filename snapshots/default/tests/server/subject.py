"""What the tests use of the package that holds the server."""

# ruff: noqa: F401, I001, RUF100
# fmt: off
from app.demo.conversation import THOUGHT, Call, Message, Question, RefusalError
from app.demo.offline import go_offline
from app.demo.schemas import example
from app.demo.structured import answer
from app.server import ApiError, Caller, current_turn
from app.server.adapters.contract import ExternalTool
from app.server.core.events import Prompt
from app.server.core.owner import PACKAGE
from app.server.stores.memory.store import MemoryStore
from app.server.turns.values import Feature
