"""What the model is sent, where that is not simply the history."""

from collections import Counter
from typing import Any

from agents.run import CallModelData, ModelInputData

from ..contract import RUN
from .team import Team


def edit(team: Team, data: CallModelData[Any]) -> ModelInputData:
    run, instructions = RUN.get(), data.model_data.instructions
    if run and run.instructions and team.speaks(data.agent):
        instructions = run.instructed(instructions)
    return ModelInputData(_with_distinct_call_ids(data.model_data.input), instructions)


def _with_distinct_call_ids(items: list[Any]) -> list[Any]:
    """Some models number their calls from 0 each time, and the SDK drops what it takes for repeats."""
    seen: Counter[tuple[str, str]] = Counter()
    for index, item in enumerate(items):
        if call_id := item.get("call_id"):
            if repeats := seen[item["type"], call_id]:
                items[index] = item | {"call_id": f"{call_id}_{repeats}"}
            seen[item["type"], call_id] += 1
    return items
