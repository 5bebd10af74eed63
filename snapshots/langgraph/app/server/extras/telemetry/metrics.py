"""This process's figures. No label names a user or session, so their number is fixed."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from ...core.steps import Step
from ...stores.cache import Cache
from ...turns.turn import Turn

SECONDS = (0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 20, 40, 80, 160, 320)


class Metrics(Collector):
    def __init__(self, cache: Cache[Any]) -> None:
        self._cache = cache
        self.registry = CollectorRegistry()
        self.registry.register(self)
        ProcessCollector(registry=self.registry)
        shared: dict[str, Any] = {"namespace": "agent", "registry": self.registry}
        self._turns = Counter("turns", "Turns that ended", ["outcome"], **shared)
        self._active = Gauge("turns_active", "Turns running or waiting", **shared)
        self._tokens = Counter("tokens", "Model tokens", ["direction"], **shared)
        shared["buckets"] = SECONDS
        self._latency = Histogram("turn_seconds", "From a turn's arrival to its end", **shared)
        self._wait = Histogram("queue_wait_seconds", "From arrival to holding a session", **shared)

    @contextmanager
    def observe(self, turn: Turn) -> Iterator[None]:
        with self._active.track_inprogress():
            yield
        self._turns.labels(turn.outcome).inc()
        if turn.held_at is not None:
            self._wait.observe(turn.held_at - turn.created_at)
        if turn.began and not (turn.replayed or turn.handed_over):
            self._latency.observe(time.monotonic() - turn.created_at)

    def count(self, step: Step) -> None:
        """By step, since a job's usage includes what its earlier runs paid for."""
        if step.kind == "model" and not step.replayed:
            self._tokens.labels("input").inc(step.usage.input_tokens)
            self._tokens.labels("output").inc(step.usage.output_tokens)

    def collect(self) -> Iterator[Metric]:
        cache = self._cache
        yield CounterMetricFamily("agent_cache_hits", "Snapshots found in the cache", cache.hits)
        yield CounterMetricFamily("agent_cache_misses", "Snapshots not found there", cache.misses)
        yield CounterMetricFamily("agent_cache_evictions", "Sessions pushed out", cache.evictions)
        yield GaugeMetricFamily("agent_cache_sessions", "Sessions in the cache", len(cache))
        yield GaugeMetricFamily("agent_cache_bytes", "Their size", cache.size)
