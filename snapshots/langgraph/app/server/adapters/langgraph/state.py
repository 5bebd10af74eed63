"""A checkpointer for one turn of one session, which loads from and saves to JSON values."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    WRITES_IDX_MAP,
    BaseCheckpointSaver,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
    copy_checkpoint,
)
from langgraph.pregel import Pregel

from .packing import Packer

ROOT = ""
INTERRUPT, TO_NODE = "__interrupt__", "branch:to:"
TRIGGERS = ("branch:", "join:", "__pregel_tasks", "__start__")
"""The channels that say which nodes run next."""


@dataclass
class Saved:
    checkpoint: Checkpoint
    step: int
    writes: list[Any]
    """(task, channel, value) of the step that paused, so that its finished tasks do not rerun."""

    @property
    def next_nodes(self) -> set[str]:
        channels = self.checkpoint["channel_values"]
        return {name.removeprefix(TO_NODE) for name in channels if name.startswith(TO_NODE)}


class TurnSaver(BaseCheckpointSaver[int]):
    """Holds only the newest checkpoint of the graph and of each subgraph."""

    def __init__(self, graphs: dict[str, Any], packer: Packer) -> None:
        super().__init__(serde=packer.serde)
        self.pack = packer.pack
        self.graphs = {name: Saved(**packer.unpack(saved)) for name, saved in graphs.items()}
        """By namespace. One with a colon belongs to a single call of a subgraph."""
        self._writes = {saved.checkpoint["id"]: saved.writes for saved in self.graphs.values()}
        self._began = {name: (saved.step, saved.next_nodes) for name, saved in self.graphs.items()}

    @property
    def values(self) -> dict[str, Any]:
        """The state of the outermost graph."""
        return self.graphs[ROOT].checkpoint["channel_values"] if ROOT in self.graphs else {}

    def paused(self) -> list[str]:
        """The namespaces of the graphs that wait, or that hold one that does."""
        graphs = self.graphs.items()
        return [name for name, saved in graphs if not name or INTERRUPT in _channels(saved)]

    def has_come_round(self, namespace: str) -> bool:
        """Whether that graph has gone on, and waits again where it did before this turn."""
        now, (step, nodes) = self.graphs.get(namespace), self._began.get(namespace, (0, set()))
        return bool(now and now.step > step and now.next_nodes & nodes)

    def unused(self, root: Any) -> set[str]:
        """The subgraphs and keys that are stored under a name that the graph does not have."""
        found = set()
        for name, saved in self.graphs.items():
            graph = root
            for node in filter(None, path_of(name).split("|")):
                if not isinstance(graph, Pregel):
                    break  # the owner's code chooses it
                if not (graph := getattr(graph.nodes.get(node), "bound", None)):
                    found.add(path_of(name))
            if isinstance(graph, Pregel):
                keys = saved.checkpoint["channel_values"].keys() - graph.channels.keys()
                found |= {key for key in keys if not key.startswith(TRIGGERS)}
        return found

    def drop_ended(self) -> None:
        """Forget the subgraph calls of every task that will not be entered again."""
        writes = (write for saved in self.graphs.values() for write in saved.writes)
        paused = {"", *(task for task, channel, _ in writes if channel == INTERRUPT)}
        for name in list(self.graphs):
            if not {part.partition(":")[2] for part in name.split("|")} <= paused:
                del self.graphs[name]

    def dump(self, paused: bool) -> dict[str, Any]:
        return {
            name: self.pack(vars(saved) if paused else vars(saved) | {"writes": []})
            for name, saved in self.graphs.items()
            if paused or ":" not in name
        }

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        if not (saved := self.graphs.get(_namespace(config))):
            return None
        checkpoint = copy_checkpoint(saved.checkpoint)
        metadata = CheckpointMetadata(step=saved.step)
        return CheckpointTuple(_at(config, checkpoint), checkpoint, metadata, None, saved.writes)

    def put(
        self, config: RunnableConfig, checkpoint: Checkpoint, metadata: CheckpointMetadata, _: Any
    ) -> RunnableConfig:
        early = self._writes_for(checkpoint["id"])
        self.graphs[_namespace(config)] = Saved(checkpoint, metadata["step"], early)
        return _at(config, checkpoint)

    def put_writes(
        self, config: RunnableConfig, writes: Sequence[Any], task_id: str, task_path: str = ""
    ) -> None:
        kept = self._writes_for(config["configurable"]["checkpoint_id"])
        replaced = {channel for channel, _ in writes} & WRITES_IDX_MAP.keys()
        kept[:] = [write for write in kept if write[0] != task_id or write[1] not in replaced]
        kept += [[task_id, channel, value] for channel, value in writes]

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return self.get_tuple(config)

    async def aput(self, *arguments: Any, **options: Any) -> RunnableConfig:
        return self.put(*arguments, **options)

    async def aput_writes(self, *arguments: Any, **options: Any) -> None:
        self.put_writes(*arguments, **options)

    def _writes_for(self, checkpoint_id: str) -> list[Any]:
        """Writes can arrive before their checkpoint does."""
        return self._writes.setdefault(checkpoint_id, [])


def path_of(namespace: str) -> str:
    """The names of the nodes that lead to a subgraph."""
    return "|".join(part.partition(":")[0] for part in namespace.split("|"))


def _channels(saved: Saved) -> set[str]:
    return {channel for _, channel, _ in saved.writes}


def _namespace(config: RunnableConfig) -> str:
    return str(config["configurable"].get("checkpoint_ns", ROOT))


def _at(config: RunnableConfig, checkpoint: Checkpoint) -> RunnableConfig:
    place = {"checkpoint_ns": _namespace(config), "checkpoint_id": checkpoint["id"]}
    return {"configurable": {"thread_id": config["configurable"]["thread_id"], **place}}
