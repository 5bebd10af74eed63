"""An agent that names no model gets the project's. The SDK would pick one of OpenAI's."""

from functools import cache
from importlib import import_module

from agents import Model, ModelProvider, MultiProvider

from ...core.errors import StartupError
from ...core.owner import PACKAGE


class ProjectModels(ModelProvider):
    def __init__(self, by_name: ModelProvider | None = None) -> None:
        self._by_name = by_name or MultiProvider()

    def get_model(self, model_name: str | None) -> Model:
        model = model_name or configured()
        return self._by_name.get_model(model) if isinstance(model, str) else model


@cache
def configured() -> Model | str:
    try:
        get_model = import_module(f"{PACKAGE}.model").get_model
    except (ImportError, AttributeError) as error:
        message = "An agent has no `model`, and there is no get_model() in model.py. Give it one."
        raise StartupError(message) from error
    model: Model | str = get_model()
    return model
