"""A case's reply in the format of the request that it answers. The scripted model writes it."""

import json
from urllib.parse import unquote, urlsplit

from starlette.requests import Request
from starlette.routing import Match

from ....demo.conversation import Call, Message, Question
from ....demo.server import routes
from ...core.steps import Response, Step
from ...turns.recordings.waiting import blocking
from .case import Json, ModelStep


class Replies:
    """One conversation's, since the Responses API keeps its history. For one thread at a time."""

    def __init__(self) -> None:
        self._routes = routes(self._script)
        self._next = ModelStep()

    def to(self, step: Step, recorded: ModelStep) -> Response:
        async def receive() -> Json:
            return {"type": "http.request", "body": json.dumps(step.request).encode()}

        self._next = recorded
        scope = {"type": "http", "method": "POST", "headers": []}
        scope["path"] = unquote(urlsplit(step.url).path)
        matches = (route.matches(scope) for route in self._routes)
        scope |= next(found for match, found in matches if match is Match.FULL)
        request = Request(scope, receive)
        response = blocking(request.scope["endpoint"](request))
        return Response(response.headers["content-type"], response.body)

    async def _script(self, question: Question) -> Message:
        calls = [Call(call.tool, call.arguments) for call in self._next.calls]
        return Message("assistant", self._next.says, calls)
