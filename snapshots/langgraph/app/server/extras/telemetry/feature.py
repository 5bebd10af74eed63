"""Adds /metrics, and traces once a collector is named."""

import hmac
import os
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AbstractContextManager, asynccontextmanager, contextmanager, nullcontext
from functools import partial

from fastapi import FastAPI, Request, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from pydantic import SecretStr

from ...core.errors import ApiError
from ...core.settings import EnvSettings, load_settings
from ...core.steps import Step
from ...providers.masking import keys_in_environment
from ...sessions.views import HeldSession
from ...turns.turn import Turn
from ...turns.values import Feature, Prepared
from ...web import auth
from ...web.routes.schemas import BEARER, ERRORS
from ...web.server import Server
from .metrics import Metrics

ENDPOINTS = ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "OTEL_EXPORTER_OTLP_ENDPOINT")
SWITCHES = {"OTEL_SDK_DISABLED": "true", "OTEL_TRACES_EXPORTER": "none"}


class TelemetrySettings(EnvSettings):
    metrics_key: SecretStr | None = None
    trace_content: bool = False


class TelemetryFeature(Feature):
    def __init__(self, server: Server) -> None:
        self._settings = load_settings(TelemetrySettings)
        self._metrics = Metrics(server.cache)
        self._local_only = auth.built_in(server.settings.model_copy(update={"auth": None}))
        self._server = server
        self._span: Callable[[Turn], AbstractContextManager[object]] = nullcontext
        self._prepare: Callable[[Prepared], Prepared] = lambda prepared: prepared

    def routes(self, app: FastAPI) -> None:
        app.add_api_route(
            "/metrics",
            self.read_metrics,
            tags=["health"],
            dependencies=BEARER,
            response_class=Response,
            responses=ERRORS | {200: {"content": {"text/plain": {}}}},
        )

    @asynccontextmanager
    async def lifespan(self) -> AsyncIterator[None]:
        if not (collector := _traces_endpoint()):
            yield
            return
        from .steps import watching  # the SDK is slow to import
        from .traces import exporting, turn_span

        server, with_content = self._server, self._settings.trace_content
        async with exporting(
            server.project.name, collector, with_content, is_global=server.has_process
        ) as tracer:
            self._span = partial(turn_span, tracer, keys_in_environment() if with_content else None)
            self._prepare = watching
            yield

    @contextmanager
    def around_turn(self, turn: Turn) -> Iterator[None]:
        with self._metrics.observe(turn), self._span(turn):
            yield

    async def prepare(self, session: HeldSession, prepared: Prepared) -> Prepared:
        return self._prepare(prepared)

    def after_step(self, step: Step) -> None:
        self._metrics.count(step)

    async def read_metrics(self, request: Request) -> Response:
        """For Prometheus. Needs AGENT_METRICS_KEY or, while that is unset, a local caller."""
        if key := self._settings.metrics_key:
            given = auth.bearer_token(request) or ""
            if not hmac.compare_digest(given.encode(), key.get_secret_value().encode()):
                raise ApiError("unauthenticated", "Send AGENT_METRICS_KEY as a bearer token.")
        else:
            try:
                await self._local_only(request)
            except ApiError:
                message = "Only local callers may read metrics until AGENT_METRICS_KEY is set."
                raise ApiError("forbidden", message) from None
        registry = self._metrics.registry
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)


def _traces_endpoint() -> str | None:
    """The variable that names the collector, unless traces are switched off."""
    for name, off in SWITCHES.items():
        if os.environ.get(name, "").strip().lower() == off:
            return None
    return next((name for name in ENDPOINTS if os.environ.get(name, "").strip()), None)
