"""Saves what Strands' own plugins remember of a conversation, outside its agent."""

import json
from collections.abc import Iterable
from typing import Any

from strands import Agent
from strands.types.json_dict import JSONSerializableDict
from strands.vended_plugins.steering import SteeringHandler

from .members import remembering_plugins


def dump(agent: Agent, everyone: Iterable[Agent]) -> dict[str, Any]:
    """A call's record and its offloaded result go when the call has left the window."""
    if not (plugins := remembering_plugins(agent)):
        return {}
    window = json.dumps([each.messages for each in everyone], default=lambda _: None)
    saved = {}
    for plugin in plugins:
        if isinstance(plugin, SteeringHandler):
            data = saved[plugin.name] = plugin.steering_context.data.get()
            if calls := data.get("ledger", {}).get("tool_calls"):
                calls[:] = [call for call in calls if call.get("tool_use_id", "") in window]
        else:
            stored = plugin._storage._store.items()
            results = {name: [data, kind] for name, (data, kind, _) in stored if name in window}
            saved[plugin.name] = {"results": results, "count": plugin._storage._counter}
    return {"plugins": saved}


def load(agent: Agent, saved: dict[str, Any]) -> None:
    for plugin in remembering_plugins(agent):
        if (own := saved.get(plugin.name)) is None:
            continue
        if isinstance(plugin, SteeringHandler):
            plugin.steering_context.data = JSONSerializableDict(own)
        else:
            plugin._storage._store = {name: (*each, 0) for name, each in own["results"].items()}
            plugin._storage._counter = own["count"]
