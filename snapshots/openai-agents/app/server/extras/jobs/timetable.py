"""When a cron expression is due in a time zone."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache
from itertools import islice, pairwise
from typing import Self
from zoneinfo import ZoneInfo, available_timezones

from croniter import croniter  # type: ignore[import-untyped, unused-ignore]

from ...core.errors import ApiError

# croniter would also take R and H, which are another time on each replica.
PLAIN = re.compile(r"(?:[\d*/,#?l -]|[a-z]{3}(?![a-z]))+", re.ASCII | re.IGNORECASE)
SAMPLE = 300
DAY = timedelta(days=1)
HORIZON = 8 * 366 * DAY


@dataclass(frozen=True)
class Timetable:
    cron: str
    timezone: str

    @classmethod
    def checked(cls, cron: str, timezone: str) -> Self:
        if timezone not in _zones():
            message = f"timezone: {timezone!r} is no IANA time zone, such as Europe/Paris."
            raise ApiError("invalid_request", message)
        fields = cron.split()
        table = cls(" ".join(fields), timezone)
        try:
            if len(fields) not in (5, 6) or not PLAIN.fullmatch(table.cron):
                raise ValueError
            table.after(table.after(datetime.now(UTC)))
        except (ValueError, ArithmeticError):
            raise ApiError(
                "invalid_request",
                f"cron: {cron!r} is no cron expression, or is never due. Give the minute, hour, "
                "day, month and weekday, as in '30 9 * * mon-fri'.",
            ) from None
        return table

    def after(self, moment: datetime) -> datetime:
        return next(self._ticks(moment))

    def is_repeat(self, moment: datetime) -> bool:
        """Whether clocks went back and have shown this time already. One that is due in every
        hour keeps its pace instead."""
        if not moment.astimezone(ZoneInfo(self.timezone)).fold:
            return False
        hours = croniter(self.cron, second_at_beginning=True).expanded[1]
        return hours != ["*"] and len(hours) < 24

    def gaps(self, start: datetime) -> tuple[timedelta, timedelta]:
        """The least and about the most time between two ticks, if clocks never changed."""
        within = Timetable(self.cron, "UTC")._sample(start)
        days = Timetable(" ".join(["0", "0", *self.cron.split()[-3:]]), "UTC")._sample(start)
        return min(within), max(*within, max(days) if max(days) > DAY else timedelta())

    def _sample(self, start: datetime) -> list[timedelta]:
        gaps = []
        for early, late in islice(pairwise(self._ticks(start)), SAMPLE):
            gaps.append(late - early)
            if late > start + HORIZON:
                break
        return gaps

    def _ticks(self, start: datetime) -> Iterator[datetime]:
        local = start.astimezone(ZoneInfo(self.timezone))
        times = croniter(self.cron, local, second_at_beginning=True)
        while True:
            if not self.is_repeat(tick := times.get_next(datetime).astimezone(UTC)):
                yield tick


@cache
def _zones() -> set[str]:
    return available_timezones() - {"localtime"}
