"""A turn's model calls, with no turn around them."""

from app.server.core.events import Usage
from app.server.core.settings import Settings
from app.server.core.steps import Steps
from app.server.providers.calls import ModelCalls
from app.server.window.window import Entry, Window


def model_calls(*hooks, window=None, **settings):
    return ModelCalls(
        Settings(**settings),
        ("ana", "a"),
        window or Window(turns=[Entry.of("hi")]),
        steps=Steps(hooks),
        usage=Usage(),
        media={},
        stop=lambda error: None,
        think=lambda text: None,
    )
