"""Schedules and webhooks, which share one DBOS."""

from ...turns.values import Feature
from ...web.server import Server
from .dispatcher import Dispatcher
from .schedule_routes import ScheduleRoutes
from .schedules import Schedules
from .webhooks import Webhooks, load_receiver


def features(server: Server) -> list[Feature]:
    dispatcher = Dispatcher(server)
    dispatcher.duties["tick"] = schedules = Schedules(server, dispatcher)
    if not (receiver := load_receiver()):
        return [ScheduleRoutes(schedules), dispatcher]
    dispatcher.duties["deliver"] = webhooks = Webhooks(server, dispatcher, receiver)
    return [ScheduleRoutes(schedules), webhooks, dispatcher]
