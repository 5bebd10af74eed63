"""A workflow whose first step takes no conversation."""

from types import UnionType
from typing import Any, Union, get_args, get_origin

from agent_framework import AgentExecutorRequest, BaseAgent, Message, Workflow, WorkflowAgent

from ...core.errors import StartupError
from ...core.events import Prompt
from ..contract import refuse_input
from ..inputs import Form, first_fitting, is_checkable, is_typed_dict


class InputWorkflow(WorkflowAgent):
    """What `as_agent()` refuses to make. A `WorkflowTurn` gives the workflow its input."""

    def __init__(self, workflow: Workflow) -> None:
        BaseAgent.__init__(self, name=workflow.name)
        self._workflow = workflow
        self._kinds = [kind for each in workflow.input_types for kind in _alternatives(each)]
        self._forms = [Form(k) for k in self._kinds if is_typed_dict(k) or is_checkable(k)]
        self._takes_message = bool({Message, AgentExecutorRequest} & {*self._kinds})
        if not (self._forms or self._takes_message):
            raise StartupError(
                f"No request can make the input of the step {workflow.start_executor_id}. Let it "
                "take text, a dataclass, a Pydantic model or list[Message]."
            )
        schemas = [form.schema for form in self._forms]
        objects = (schema for schema in schemas if schema.get("type") != "string")
        self.input_schema: dict[str, Any] = next(objects, {"type": "string"})

    def start(self, prompt: Prompt) -> Any:
        if self._forms and not (self._takes_message and prompt.input is None):
            return first_fitting(self._forms, prompt)
        refuse_input(prompt)
        message = Message("user", [prompt.text])
        return message if Message in self._kinds else AgentExecutorRequest([message])


def _alternatives(kind: Any) -> tuple[Any, ...]:
    return get_args(kind) if get_origin(kind) in (Union, UnionType) else (kind,)
