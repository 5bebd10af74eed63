"""A functional `@workflow` as the one step of a graph workflow, which the server can keep."""

import copy
import inspect
import secrets
from typing import Any, Never, get_type_hints

from agent_framework import (
    Executor,
    FunctionalWorkflow,
    FunctionalWorkflowAgent,
    FunctionalWorkflowDefinition,
    RunContext,
    WorkflowBuilder,
    WorkflowCheckpoint,
    WorkflowContext,
    handler,
    response_handler,
)

from ...core.errors import StartupError
from .checkpoints import Latest

Context = WorkflowContext[Never, Any]


def as_graph(built: Any) -> Any:
    """Anything else comes back as it is."""
    if isinstance(built, FunctionalWorkflowAgent):
        built = next(v for v in vars(built).values() if isinstance(v, FunctionalWorkflow))
    if isinstance(built, FunctionalWorkflowDefinition):
        built = built.build()
    if not isinstance(built, FunctionalWorkflow):
        return built

    @handler(input=_input_type(built), workflow_output=object)
    async def start(step: _Step, message: Any, ctx: Context) -> None:
        step.forget()
        await step.go_on(ctx, message=message)

    # A graph's signature has the names of its classes, so a pause is not resumed on other code.
    kind = type(f"Functional_{built.graph_signature_hash}", (_Step,), {"start": start})
    return WorkflowBuilder(start_executor=kind(built)).build()


class _Step(Executor):
    def __init__(self, flow: FunctionalWorkflow) -> None:
        super().__init__(flow.name)
        self._flow = flow
        self.forget()

    def forget(self) -> None:
        """A run must not get the answers that an earlier one was given."""
        self._checkpoint: dict[str, Any] = {}
        self._waiting: dict[str, str] = {}
        """The function's names for its open requests, by ours. It uses its own again."""
        self._responses: dict[str, Any] = {}
        """All so far, since the function starts from its top each time."""

    async def go_on(self, ctx: Context, **given: Any) -> None:
        storage = Latest()
        if self._checkpoint:
            given["checkpoint_id"] = await storage.save(
                WorkflowCheckpoint.from_dict(self._checkpoint)
            )
        result = await copy.copy(self._flow).run(**given, checkpoint_storage=storage)
        requests = result.get_request_info_events()
        self._checkpoint = storage.checkpoint.to_dict() if requests and storage.checkpoint else {}
        for request in requests:
            self._waiting[name := secrets.token_hex(8)] = request.request_id
            await ctx.request_info(request.data, request.response_type, request_id=name)
        for output in () if requests else result.get_outputs():
            await ctx.yield_output(output)

    @response_handler(request=object, response=object, workflow_output=object)
    async def answered(self, request: Any, response: Any, ctx: Context) -> None:
        self._responses[self._waiting.pop(ctx.request_id or "")] = response
        if not self._waiting:
            await self.go_on(ctx, responses=self._responses)

    async def on_checkpoint_save(self) -> dict[str, Any]:
        return {"pause": [self._checkpoint, self._waiting, self._responses]}

    async def on_checkpoint_restore(self, state: dict[str, Any]) -> None:
        self._checkpoint, self._waiting, self._responses = state["pause"]


def _input_type(flow: Any) -> Any:
    function = inspect.unwrap(flow)
    hints = get_type_hints(function)
    for name in inspect.signature(function).parameters:
        if name != "ctx" and (hint := hints.get(name, Any)) is not RunContext:
            return str if hint is Any else hint
    raise StartupError(f"The workflow {flow.name} takes no input. Give it a parameter for that.")
