"""A checkpointer for one turn of one session, which loads from and saves to JSON values."""

from base64 import b64decode, b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    HumanMessage,
    SystemMessage,
    ToolMessage,
)
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    WRITES_IDX_MAP,
    BaseCheckpointSaver,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
    copy_checkpoint,
)
from langgraph.checkpoint.serde.base import SerializerProtocol

ROOT = ""
INTERRUPT = "__interrupt__"
MESSAGE_TYPES: dict[str, type[BaseMessage]] = {
    "human": HumanMessage,
    "ai": AIMessage,
    "tool": ToolMessage,
    "system": SystemMessage,
}
SCALARS = {type(None), str, int, float, bool}
OFTEN_EMPTY = {"additional_kwargs", "response_metadata", "tool_calls", "invalid_tool_calls"}


@dataclass
class Saved:
    checkpoint: Checkpoint
    step: int
    writes: list[Any]
    """(task, channel, value) of the step that paused, so that its finished tasks do not rerun."""


class TurnSaver(BaseCheckpointSaver[int]):
    """Holds only the newest checkpoint of the graph and of each subgraph."""

    def __init__(self, graphs: dict[str, Any], serde: SerializerProtocol) -> None:
        super().__init__(serde=serde)
        self.graphs = {name: Saved(**self._unpack(saved)) for name, saved in graphs.items()}
        """By namespace. One with a colon belongs to a single call of a subgraph."""
        self._writes = {saved.checkpoint["id"]: saved.writes for saved in self.graphs.values()}

    @property
    def values(self) -> dict[str, Any]:
        """The state of the outermost graph."""
        return self.graphs[ROOT].checkpoint["channel_values"] if ROOT in self.graphs else {}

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

    def pack(self, value: Any) -> Any:
        """Plain values and messages stay readable. The rest takes LangGraph's own encoding."""
        kind = type(value)
        if kind in SCALARS:
            return value
        if kind is list:
            return [self.pack(item) for item in value]
        if kind is dict and all(type(key) is str and key[:1] != "$" for key in value):
            return {k: v if type(v) in SCALARS else self.pack(v) for k, v in value.items()}
        if kind in MESSAGE_TYPES.values():
            fields = {
                name: item
                for name, item in (vars(value) | (value.model_extra or {})).items()
                if item is not None and (item or name not in OFTEN_EMPTY)
            }
            return {"$message": fields.pop("type"), **self.pack(fields)}
        encoding, data = self.serde.dumps_typed(value)
        return {"$encoding": encoding, "data": b64encode(data).decode()}

    def _unpack(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self._unpack(item) for item in value]
        if not isinstance(value, dict):
            return value
        if "$encoding" in value:
            return self.serde.loads_typed((value["$encoding"], b64decode(value["data"])))
        fields = {k: v if type(v) in SCALARS else self._unpack(v) for k, v in value.items()}
        return MESSAGE_TYPES[fields.pop("$message")](**fields) if "$message" in fields else fields


def _namespace(config: RunnableConfig) -> str:
    return str(config["configurable"].get("checkpoint_ns", ROOT))


def _at(config: RunnableConfig, checkpoint: Checkpoint) -> RunnableConfig:
    place = {"checkpoint_ns": _namespace(config), "checkpoint_id": checkpoint["id"]}
    return {"configurable": {"thread_id": config["configurable"]["thread_id"], **place}}
