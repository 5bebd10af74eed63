"""What the processes that share a store need, to follow, rename and stop each other's turns."""

from ..watching import Coordination
from .scheduler import SharedScheduler
from .watching import SharedWatcher

ACROSS_REPLICAS = Coordination(SharedScheduler, SharedWatcher)
