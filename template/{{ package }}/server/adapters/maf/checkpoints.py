"""A paused workflow as JSON values, in the framework's own encoding."""

import sys
from asyncio import AbstractEventLoop, Lock
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from agent_framework import (
    BaseAgent,
    Executor,
    InMemoryCheckpointStorage,
    Workflow,
    WorkflowCheckpoint,
)

from ...core.errors import ApiError, UnreadableStateError
from ...core.owner import is_owners
from . import private
from .executors import executors

UNSAVED = (
    "The workflow asked for input, but `{name}` of its step {step} cannot be saved. Keep plain "
    "data there and make clients at start-up, or give the step an on_checkpoint_save."
)


class Latest(InMemoryCheckpointStorage):
    checkpoint: WorkflowCheckpoint | None = None

    async def save(self, checkpoint: WorkflowCheckpoint) -> str:
        self.checkpoint = checkpoint
        return checkpoint.checkpoint_id

    async def load(self, checkpoint_id: str) -> WorkflowCheckpoint:
        assert self.checkpoint
        return self.checkpoint


def dump(checkpoint: WorkflowCheckpoint, workflow: Workflow, unused: Workflow) -> dict[str, Any]:
    classes = _owners_classes(workflow)
    try:
        encoded = private.encode(checkpoint.to_dict())
        private.decode(encoded, classes)  # fail now, rather than lose the answers
    except Exception as error:
        raise unsaveable() from error
    pairs = zip(executors(workflow), executors(unused), strict=True)
    changed = {now.id: dict(_changes(now, before, classes)) for now, before in pairs}
    return {"checkpoint": encoded, "attributes": changed}


def load(saved: dict[str, Any], workflow: Workflow) -> WorkflowCheckpoint:
    classes = _owners_classes(workflow)
    checkpoint = WorkflowCheckpoint.from_dict(private.decode(saved["checkpoint"], classes))
    if checkpoint.graph_signature_hash != workflow.graph_signature_hash:
        raise UnreadableStateError("its workflow's steps have changed since it paused")
    for executor in executors(workflow):
        vars(executor).update(private.decode(saved["attributes"][executor.id], classes))
    return checkpoint


def nested_state(encoded: Any) -> dict[str, Any]:
    """Of a sub-workflow, or nothing if its classes are gone."""
    with suppress(Exception):
        return dict(private.decode(encoded, _owners_classes()).state)
    return {}


def unsaveable() -> ApiError:
    return ApiError(
        "turn_failed",
        "The workflow asked for input, but its state cannot be saved. Keep to plain data and "
        "your own classes, or name other classes to register_checkpoint_type().",
    )


def _changes(now: Executor, before: Executor, classes: frozenset[str]) -> Iterator[tuple[str, Any]]:
    """An executor with no checkpoint methods expects to find its attributes as it left them."""
    if type(now).on_checkpoint_save is not Executor.on_checkpoint_save:
        return
    for name, value in vars(now).items():
        was = vars(before).get(name, before)
        try:
            if value is not was and not isinstance(value, BaseAgent) and value != was:
                private.decode(encoded := private.encode(value), classes)
                yield name, encoded
        except Exception as error:
            # Handlers and locks do not encode, and the next copy has its own.
            is_lost = _shape(value) != _shape(was) and not isinstance(
                value, Lock | AbstractEventLoop
            )
            if is_lost and is_owners(type(now).__module__):
                raise ApiError("turn_failed", UNSAVED.format(step=now.id, name=name)) from error


def _shape(value: Any) -> tuple[type, int]:
    return type(value), len(value) if isinstance(value, dict | list | set | tuple) else 0


def _owners_classes(*workflows: Workflow) -> frozenset[str]:
    modules = {type(executor).__module__ for each in workflows for executor in executors(each)}
    modules |= set(filter(is_owners, list(sys.modules)))
    return frozenset({"types:GenericAlias"}).union(  # for a request that wants a `list[Message]`
        f"{name}:{value.__qualname__}"
        for name in modules
        for value in vars(sys.modules[name]).values()
        if issubclass(type(value), type) and value.__module__ == name
    )
