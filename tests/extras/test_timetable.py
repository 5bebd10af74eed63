"""When a schedule is due, and which expressions and zones are refused."""

from datetime import UTC, datetime, timedelta

import pytest

from app.server.core.errors import ApiError
from app.server.extras.jobs.timetable import Timetable


def ticks(cron, start, count, zone="America/New_York"):
    table, moment = Timetable.checked(cron, zone), datetime.fromisoformat(f"{start}Z")
    return [f"{(moment := table.after(moment)):%d %H:%M}" for _ in range(count)]


def test_a_time_that_clocks_show_twice_is_due_once():
    assert ticks("30 1 * * *", "2027-11-06T12:00", 2) == ["07 05:30", "08 06:30"]
    assert ticks("45 1 * * *", "2027-04-03T00:00", 2, "Australia/Lord_Howe") == [
        "03 14:45",
        "04 15:15",
    ]


@pytest.mark.parametrize("hours", ["*", "0-23", "*/1"])
def test_a_schedule_for_every_hour_keeps_its_pace_when_clocks_go_back(hours):
    expected = ["07 05:30", "07 06:30", "07 07:30"]
    assert ticks(f"30 {hours} * * *", "2027-11-07T05:00", 3) == expected


def test_a_time_that_clocks_skip_is_due_when_they_have():
    assert ticks("30 2 * * *", "2027-03-13T12:00", 2) == ["14 07:00", "15 06:30"]
    assert ticks("0,30 2,3 * * *", "2027-03-13T12:00", 3) == ["14 07:00", "14 07:30", "15 06:00"]


@pytest.mark.parametrize(
    ("cron", "shortest", "longest"),
    [("0,59 0,23 * * *", 1, 22 * 60 + 1), ("*/5 * * * mon-fri", 5, 3 * 24 * 60)],
)
def test_gaps_are_found_wherever_they_are(cron, shortest, longest):
    found = Timetable(cron, "UTC").gaps(datetime(2027, 1, 4, tzinfo=UTC))
    assert found == (timedelta(minutes=shortest), timedelta(minutes=longest))


@pytest.mark.parametrize(
    "cron",
    [
        *("", "daily", "* * * *", "61 * * * *", "*/0 * * * *", "0 0 30 2 *", "R * * * *"),
        *("H * * * *", "0 0 0 1 1 * 2030", "\u0663 * * * *", "0 0 * * 1#9", "0 0 * * \0"),
    ],
)
def test_a_bad_expression_is_named(cron):
    with pytest.raises(ApiError) as refusal:
        Timetable.checked(cron, "UTC")
    assert (refusal.value.status, repr(cron) in refusal.value.message) == (400, True)


@pytest.mark.parametrize("zone", ["", "Mars/Base", "Europe", "../zone.tab", "localtime", "+02:00"])
def test_a_bad_zone_is_named(zone):
    with pytest.raises(ApiError) as refusal:
        Timetable.checked("0 9 * * *", zone)
    assert (refusal.value.status, repr(zone) in refusal.value.message) == (400, True)
