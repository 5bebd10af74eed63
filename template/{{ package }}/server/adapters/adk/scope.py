"""What the server's plugins learn during one turn."""

from collections.abc import Callable
from dataclasses import dataclass, field

from google.adk.agents import BaseAgent
from google.adk.events import Event
from google.adk.plugins import BasePlugin

from ..contract import Run
from .closings import Closings
from .helpers import Helpers


@dataclass
class Scope:
    run: Run
    helpers: Helpers
    is_filtered: bool
    closings: Closings = field(default_factory=Closings)
    plugins: list[BasePlugin] = field(default_factory=list)
    agents: dict[str, BaseAgent] = field(default_factory=dict)
    """Those that have run, some of which start-up cannot see."""
    unanswered: set[str | None] = field(default_factory=set)
    """Calls whose result has to come from the client."""
    on_piece: Callable[[Event], None] = lambda event: None
