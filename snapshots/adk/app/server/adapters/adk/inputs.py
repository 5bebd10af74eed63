"""A workflow with an input schema. ADK reads such an input as JSON from the user's message."""

import json
from contextlib import suppress
from dataclasses import is_dataclass
from typing import Any

from google.adk.agents import BaseAgent
from google.adk.apps import App
from google.adk.plugins import BasePlugin
from google.adk.workflow import START, BaseNode, Workflow
from google.genai.types import Content
from pydantic import BaseModel, TypeAdapter

from ...core.events import Prompt
from ..contract import refuse_input
from ..inputs import Form, is_typed_dict


class Entry:
    def __init__(self, app: App, root: BaseNode) -> None:
        self._kind = _schema_of(root)
        self.form = Form(self._kind) if self._kind else None
        hooks = (type(plugin).on_user_message_callback for plugin in app.plugins)
        self.takes_any_text = isinstance(root, BaseAgent) or any(
            hook is not BasePlugin.on_user_message_callback for hook in hooks
        )
        """An agent's schema is for its callers, and a plugin may make the JSON from the text."""

    def text(self, prompt: Prompt) -> str:
        if not self.form:
            refuse_input(prompt)
            return prompt.text
        if prompt.input is None and (self.takes_any_text or self._fits(prompt.text)):
            return prompt.text
        self.form.value(prompt)
        return json.dumps(self.form.data(prompt), ensure_ascii=False)

    def _fits(self, text: str) -> bool:
        with suppress(ValueError):
            TypeAdapter(self._kind).validate_json(text, by_name=True)
            return True
        return False


def _schema_of(node: BaseNode) -> Any:
    """Its own, or else that of a first step. Only one that has fields counts."""
    kind: Any = node.input_schema
    is_model = isinstance(kind, type) and issubclass(kind, BaseModel) and kind is not Content
    if is_model or is_dataclass(kind) or is_typed_dict(kind):
        return kind
    edges = node.graph.edges if isinstance(node, Workflow) and node.graph and not kind else []
    first = (edge.to_node for edge in edges if edge.from_node.name == START.name)
    return next(filter(None, map(_schema_of, first)), None)
