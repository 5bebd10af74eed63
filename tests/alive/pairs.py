"""The framework and provider pairs, with `responses` for OpenAI through that client."""

from typing import NamedTuple

import pytest

from tests.harness import FRAMEWORKS
from tests.providers.pairs import PAIRS as OTHERS


class Pair(NamedTuple):
    framework: str
    provider: str

    def __str__(self):
        return "-".join(self)

    @property
    def wire(self):
        if self == ("autogen", "bedrock"):
            return "invoke"
        names = {"openai": "chat", "azure-openai": "chat", "bedrock": "converse"}
        return names.get(self.provider, self.provider)


EVERY = sorted(
    [Pair(*pair) for pair in OTHERS]
    + [Pair(framework, "openai") for framework in FRAMEWORKS]
    + [Pair(framework, "responses") for framework in FRAMEWORKS if framework != "autogen"]
)
# Azure differs from OpenAI only in a few faults of its own.
PAIRS = [pair for pair in EVERY if pair.provider != "azure-openai"]
# Without --all-pairs, which CI has no time for: each framework on OpenAI and on one other format.
SECOND_PROVIDER = {
    "strands": "bedrock",
    "openai-agents": "responses",
    "adk": "gemini",
    "langgraph": "anthropic",
    "autogen": "bedrock",
    "maf": "responses",
}
USUAL = [pair for pair in EVERY if pair.provider in ("openai", SECOND_PROVIDER[pair.framework])]
USUAL.append(Pair("maf", "azure-openai"))


def having(*providers):
    return [pair for pair in EVERY if pair.provider in providers]


def _param(pair, *values, id):
    return pytest.param(pair, *values, id=id, marks=pytest.mark.xdist_group(f"alive-{pair}"))


def on(pairs):
    """Runs a test on each pair, in the process that has that pair's server."""
    return pytest.mark.parametrize("pair", [_param(pair, id=str(pair)) for pair in pairs])


def on_each(name, values_for):
    """Like `on(PAIRS)`, once for each of `values_for(pair)`."""
    cases = [_param(p, value, id=f"{p}-{value}") for p in PAIRS for value in values_for(p)]
    return pytest.mark.parametrize(("pair", name), cases)
