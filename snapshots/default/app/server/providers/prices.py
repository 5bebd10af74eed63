"""List prices, from the table that genai-prices ships with."""

from contextlib import suppress
from datetime import UTC, datetime
from typing import Protocol

from ..core import events


class Priced(Protocol):
    """A model step, running or stored."""

    model: str
    url: str
    wire: str
    started_at: float
    usage: events.Usage


def cost_usd(step: Priced) -> float | None:
    """None if the model is unknown, or its provider reported no tokens."""
    usage = step.usage
    if not (step.model and (usage.input_tokens or usage.output_tokens)):
        return None
    from genai_prices import Usage, data_snapshot  # its table is slow to load

    table, provider = data_snapshot.get_snapshot(), "aws" if step.wire == "bedrock" else None
    with suppress(LookupError):  # behind a gateway, the model's name has to tell
        provider = table.find_provider(None, None, step.url).id
    with suppress(LookupError, ValueError):
        counts = Usage(
            input_tokens=usage.input_tokens,
            output_tokens=usage.output_tokens,
            cache_read_tokens=usage.cached_input_tokens,
        )
        at = datetime.fromtimestamp(step.started_at, UTC)
        return float(table.calc(counts, step.model, provider, None, at).total_price)
    return None
