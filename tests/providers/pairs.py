"""The framework and provider pairs that copier.yml offers, beside those with `openai`."""

import jinja2
import pytest
import yaml

from tests.harness import ROOT, sampling

QUESTIONS = yaml.safe_load((ROOT / "copier.yml").read_text())


def _offered(question, **answers):
    for choice in QUESTIONS[question]["choices"].values():
        choice = choice if isinstance(choice, dict) else {"value": choice}
        if not jinja2.Template(choice.get("validator", "")).render(answers).strip():
            yield choice["value"]


def default_model(provider):
    return jinja2.Template(QUESTIONS["model"]["default"]).render(provider=provider)


PAIRS = [
    (framework, provider)
    for framework in _offered("framework")
    for provider in _offered("provider", framework=framework)
    if provider != "openai"
]
PROVIDERS = sorted({provider for _, provider in PAIRS})
each_pair = pytest.mark.parametrize(("framework", "provider"), PAIRS)
sampled_pairs = pytest.mark.parametrize(
    ("framework", "provider"),
    [pytest.param(*pair, marks=sampling.marks(pair in sampling.CONVERSATIONS)) for pair in PAIRS],
)
each_provider = pytest.mark.parametrize("provider", PROVIDERS)
