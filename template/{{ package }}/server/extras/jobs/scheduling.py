"""Schedules and webhooks, which share one DBOS."""

from ...turns.values import Feature
from ...web.server import Server


def features(server: Server) -> list[Feature]:
    return []
