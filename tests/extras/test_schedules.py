"""Schedules and webhooks in rendered projects, with the real DBOS and a verifying receiver."""

import json
import re
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from tests.harness import ROOT, Call, Fail, Gate, error_code, new_id, render, wait_for
from tests.harness.projects import project_environment
from tests.harness.stores import Postgres, service, store_variables
from tests.harness.webhooks import Receiver

pytestmark = pytest.mark.xdist_group("extras-schedules")
OFTEN, YEARLY = "*/3 * * * * *", "0 0 29 2 *"
VARIABLES = {
    "AGENT_AUTH": "header",
    "AGENT_USER_HEADER": "X-User",
    "AGENT_SCHEDULE_MIN_SECONDS": 3,
    "AGENT_MAX_SCHEDULES": 3,
    "AGENT_LEASE_SECONDS": 3,
}
MANUAL = (ROOT / "docs/guides/long-job.md").read_text()


def project(store="sqlite"):
    return render("strands", store, extras=("jobs",)).with_agent("probe")


@pytest.fixture(scope="module")
def shared_receiver():
    with Receiver() as receiver:
        yield receiver
        receiver.shutdown()


@pytest.fixture
def receiver(shared_receiver):
    yield shared_receiver
    shared_receiver.status = 204
    shared_receiver.answering.set()


@pytest.fixture(scope="module")
def server(serve_module, shared_receiver):
    return serve_module(project(), **VARIABLES, **shared_receiver.variables)


class User:
    def __init__(self, server):
        self.server, self.name, self.session = server, new_id(), new_id()
        self.headers = {"X-User": self.name}

    def post(self, cron=YEARLY, prompt="hello", **fields):
        body = {"cron": cron, "prompt": prompt, "session_id": self.session, **fields}
        return self.server.http.post("/schedules", json=body, headers=self.headers)

    def add(self, *arguments, **fields):
        response = self.post(*arguments, **fields)
        assert response.status_code == 201, f"{response.text}\n{self.server.log[-4000:]}"
        return response.json()

    def listed(self):
        return self.server.http.get("/schedules", headers=self.headers).json()["schedules"]

    def delete(self, schedule):
        return self.server.http.delete(f"/schedules/{schedule['id']}", headers=self.headers)

    def say(self, prompt=None, **fields):
        return self.server.post(prompt, self.session, self.headers, **fields)

    def read(self):
        return self.server.session(self.session, headers=self.headers).json()


@pytest.fixture
def ana(server):
    return User(server)


def soon(seconds):
    """A cron expression that is due once today."""
    return f"{datetime.now(UTC) + timedelta(seconds=seconds):%S %M %H} * * *"


def dbos(server, query):
    file = Path(server.variables["AGENT_STORE_URL"].removeprefix("sqlite:///"))
    with closing(sqlite3.connect(file.with_name("sessions-jobs.db"), timeout=30)) as db:
        return query(db) if callable(query) else db.execute(query).fetchall()


def ended_ticks(server, schedule):
    query = "SELECT schedule_name FROM workflow_status WHERE status = 'SUCCESS'"
    return dbos(server, query).count((schedule["id"],))


def let_a_tick_pass(server, schedule):
    before = ended_ticks(server, schedule)
    wait_for(lambda: ended_ticks(server, schedule) > before + 1)


def stored(server, user):
    done = server.project.run("sessions", "export", "--user", user.name, **server.variables)
    return done.stdout


def test_users_see_and_delete_only_their_own(server, ana):
    ben, made = User(server), ana.add("30 9 * * mon-fri", "Wie geht's? <b>", timezone="Asia/Tokyo")
    assert (ana.listed(), ben.listed()) == ([made], [])
    assert (made["prompt"], made["next_at"][10:]) == ("Wie geht's? <b>", "T00:30:00Z")
    assert error_code(ben.delete(made)) == (404, "not_found")
    assert error_code(server.http.get("/schedules")) == (401, "unauthenticated")
    assert (ana.delete(made).status_code, ana.listed()) == (204, [])
    assert error_code(ana.delete(made)) == (404, "not_found")


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"cron": "61 * * * *"}, "'61 * * * *'"),
        ({"timezone": "Mars/Base"}, "'Mars/Base'"),
        ({"cron": "0,2 0 0 * * *"}, "every 3 s (AGENT_SCHEDULE_MIN_SECONDS)"),
        ({"prompt": " "}, "prompt"),
        ({"agent": "nobody"}, "agent"),
        ({"session_id": ""}, "session id"),
        ({"webhook_url": "mine"}, "webhook_url"),
    ],
)
def test_a_bad_schedule_is_refused_and_leaves_nothing(server, ana, fields, said):
    response = ana.post(**fields)
    assert error_code(response) == (400, "invalid_request")
    assert said in response.json()["error"]["message"]
    assert server.http.get("/sessions", headers=ana.headers).json()["sessions"] == []


def test_requests_at_once_cannot_pass_the_limit(ana):
    with ThreadPoolExecutor(6) as pool:
        responses = list(pool.map(lambda _: ana.post(session_id=None), range(6)))
    refused = [error_code(response) for response in responses if response.is_error]
    assert (refused, len(ana.listed())) == ([(409, "too_many_schedules")] * 3, 3)


def test_ticks_are_skipped_while_a_turn_runs_or_is_paused(server, model, receiver, ana):
    prompt = model.script(gate := Gate(), Call("spend", {"path": "never"}))
    schedule = ana.add(OFTEN, prompt)
    gate.wait()
    let_a_tick_pass(server, schedule)
    assert error_code(ana.post()) == (429, "busy")
    gate.open()
    receiver.wait(ana.session)
    let_a_tick_pass(server, schedule)
    assert [event["type"] for event in receiver.of(ana.session)] == ["turn.paused"]
    assert len(model.asked(prompt)) == 1
    ana.delete(schedule)


def test_schedules_that_are_due_together_both_run(model, receiver, ana):
    cron, prompts = soon(3), [model.script(), model.script()]
    for prompt in prompts:
        ana.add(cron, prompt)
    receiver.wait(ana.session, 2)
    said = [message["content"] for message in ana.read()["messages"] if message["role"] == "user"]
    assert sorted(said) == sorted(prompts)


def test_one_that_is_deleted_during_a_turn_is_gone_at_once(server, model, ana):
    schedule = ana.add(prompt=(secret := new_id()))
    assert secret in json.dumps(ana.listed())
    ana.say(model.script(gate := Gate()), background=True)
    gate.wait()
    assert (ana.delete(schedule).status_code, ana.listed()) == (204, [])
    gate.open()
    folder = Path(server.variables["AGENT_STORE_URL"].removeprefix("sqlite:///")).parent
    wait_for(
        lambda: all(secret.encode() not in it.read_bytes() for it in folder.glob("sessions.db*"))
    )
    assert (ana.listed(), len(ana.read()["messages"])) == ([], 2)


def test_erasing_ends_schedules_and_dbos_never_had_names_or_text(server, model, receiver, ana):
    ben, prompt = User(server), model.script()
    ids = {(user.add(soon(2), prompt)["id"],) for user in (ana, ben)}
    receiver.wait(ana.session), receiver.wait(ben.session)
    wait_for(lambda: ids <= set(dbos(server, "SELECT schedule_name FROM workflow_schedules")))
    dump = dbos(server, lambda db: "".join(db.iterdump()))
    assert [it for it in (prompt, ana.name, ana.session, "pickle") if it in dump] == []
    server.session(ana.session, "DELETE", headers=ana.headers)
    assert (
        server.project.run("sessions", "erase-user", ben.name, **server.variables).returncode == 0
    )
    assert (ana.listed(), ben.listed()) == ([], [])
    wait_for(lambda: ids.isdisjoint(dbos(server, "SELECT schedule_name FROM workflow_schedules")))


def test_each_ending_is_one_signed_event_with_no_text(model, receiver, ana):
    assert ana.say(model.script(Fail())).status_code == 502
    receiver.wait(ana.session)
    assert ana.say("hello").status_code == 200
    failed, completed = receiver.wait(ana.session, 2)
    ids = {"user": ana.name, "session_id": ana.session, "agent": "agent", "turn": 1}
    assert (failed["type"], failed["data"]) == ("turn.failed", ids | {"code": "turn_failed"})
    assert (completed["type"], completed["data"]) == ("turn.completed", ids)
    shown = json.loads(re.findall(r"```json\n(.*?)```", MANUAL, re.S)[0])
    assert completed.keys() - {"id", "status"} == shown.keys()
    assert (ids.keys(), failed["id"] != completed["id"]) == (shown["data"].keys(), True)


def test_a_stuck_receiver_delays_no_turn_and_a_retry_has_the_same_id(server, receiver, ana):
    receiver.status = 500
    receiver.answering.clear()
    ana.say("one")
    [first] = receiver.wait(ana.session, status=500)
    assert ana.say("two").status_code == 200
    receiver.status = 204
    receiver.answering.set()
    delivered = {event["data"]["turn"]: event for event in receiver.wait(ana.session, 2)}
    assert delivered[1] == first | {"status": 204}
    assert "HTTP 500" in server.log
    assert "of-the-receiver" not in server.log


@pytest.fixture(scope="module")
def impatient(serve_module, shared_receiver):
    """On another store. It gives a webhook two seconds, in place of three days."""
    edited = project().edited("app/server/extras/jobs/webhooks.py", "3 * 24 * 3600", "2")
    return serve_module(edited, **VARIABLES, **shared_receiver.variables)


def test_an_event_that_is_never_taken_is_given_up(impatient, receiver):
    receiver.status = 500
    (ana := User(impatient)).say("hello")
    [first, *_] = receiver.wait(ana.session, status=500)
    wait_for(lambda: f"webhook={first['id']} is given up: HTTP 500" in impatient.log)
    wait_for(lambda: first["id"] not in stored(impatient, ana))
    assert {event["id"] for event in receiver.of(ana.session)} == {first["id"]}
    assert len(ana.read()["messages"]) == 2


def test_schedules_move_with_an_export_and_tick_there(server, impatient, ana):
    kept, often = ana.add(prompt="Wie geht's?", timezone="Asia/Tokyo"), ana.add(OFTEN)
    ana.delete(ana.add(session_id=None))
    archive = stored(server, ana)
    ana.delete(often)
    done = impatient.project.run("sessions", "import", input=archive, **impatient.variables)
    assert done.returncode == 0, done.stderr
    ana.server = impatient
    first, second = ana.listed()
    assert (first, second["id"]) == (kept, often["id"])
    before = len(ana.read()["messages"])
    wait_for(lambda: len(ana.read()["messages"]) > before)
    assert ana.delete(often).status_code == 204


@pytest.mark.all_pairs
def test_a_replica_that_has_no_webhook_yet_drops_no_event(serve, receiver):
    """As in the deploy that sets AGENT_WEBHOOK_URL."""
    server = serve(project(), **VARIABLES, **receiver.variables)
    receiver.status = 503
    (ana := User(server)).add()
    ana.say("hello")
    [first, *_] = receiver.wait(ana.session, status=503)
    server.kill()
    query = f"SELECT executor_id FROM workflow_status WHERE workflow_uuid = '{first['id']}'"
    dead = dbos(server, query)
    older = serve(project(), **server.variables | {"AGENT_WEBHOOK_URL": ""})
    wait_for(lambda: dbos(server, query) not in (dead, [(None,)]))
    schedule = User(older).add(OFTEN)
    wait_for(lambda: ended_ticks(older, schedule))
    older.kill()
    receiver.status = 204
    server.start()
    assert [event["id"] for event in receiver.wait(ana.session)] == [first["id"]]


def test_a_script_starts_no_dbos_and_a_server_sends_its_event(server, receiver, ana, model):
    script = (
        "import asyncio, sys; from app.main import app; from app.server import run_turn\n"
        f"asyncio.run(run_turn(app, 'hello', user='ana', session_id='{ana.session}'))\n"
        "assert 'dbos' not in sys.modules"
    )
    given = {"cwd": server.project.path, "env": project_environment(**server.variables)}
    subprocess.run([server.project.python, "-c", script], check=True, **given)
    assert [event["type"] for event in receiver.wait(ana.session)] == ["turn.completed"]


def test_a_restart_loses_no_event_and_runs_the_tick_that_it_missed(serve, model, receiver):
    """Also if DBOS's file is lost, and if it is a deploy that stops a delivery."""
    server = serve(project(), **VARIABLES, **receiver.variables)
    ana, ben = User(server), User(server)
    receiver.status = 503
    ana.say("hello")
    [first, *_] = receiver.wait(ana.session, status=503)
    server.process.terminate()
    server.process.wait(60)
    assert "Traceback" not in server.log
    server.start()
    receiver.wait(ana.session, len(receiver.of(ana.session)) + 1, status=503)
    server.post_later(model.script(gate := Gate()), cut_short := new_id(), ana.headers)
    gate.wait()
    due = datetime.fromisoformat(ben.add(soon(2), prompt := model.script())["next_at"])
    server.kill()
    Path(server.variables["AGENT_STORE_URL"][10:]).with_name("sessions-jobs.db").unlink()
    receiver.status = 204
    wait_for(lambda: datetime.now(UTC) > due)
    server.start(AGENT_TURN_TIMEOUT_SECONDS=10, AGENT_BACKGROUND_TIMEOUT_SECONDS=10)
    assert [event["id"] for event in receiver.wait(ana.session)] == [first["id"]]
    receiver.wait(ben.session)
    assert len(model.asked(prompt)) == 1
    assert [event["data"]["code"] for event in receiver.wait(cut_short)] == ["interrupted"]
    gate.open()


@pytest.mark.parametrize(
    "place", ["pgbouncer", "redis", pytest.param("postgres", marks=pytest.mark.all_pairs)]
)
def test_replicas_run_a_tick_once_and_finish_a_dead_ones_work(serve, model, receiver, place):
    variables = VARIABLES | receiver.variables | store_variables(place)
    first = serve(project("redis" if place == "redis" else "postgres"), **variables)
    ana, ben, cyd = User(first), User(first), User(first)
    receiver.status = 503
    ana.say("hello")
    [refused, *_] = receiver.wait(ana.session, status=503)
    (dan := User(first)).add(soon(2), model.script(gate := Gate()))
    gate.wait()
    second = serve(first.project, **first.variables)
    ben.add(soon(3), prompt := model.script())
    receiver.wait(ben.session, status=503)
    cyd.add(soon(3), later := model.script())
    first.kill()
    gate.open()
    receiver.status = 204
    assert [event["id"] for event in receiver.wait(ana.session)] == [refused["id"]]
    receiver.wait(ben.session), receiver.wait(cyd.session)
    assert (len(model.asked(prompt)), len(model.asked(later))) == (1, 1)
    receiver.wait(dan.session)
    assert {event["type"] for event in receiver.of(dan.session)} == {"turn.completed"}
    assert "Traceback" not in second.log


def test_the_manuals_schedule_on_a_database_like_supabases(serve):
    postgres, name = service("postgres"), f"d{new_id()}"
    postgres.sql(f"CREATE DATABASE {name}")
    url = postgres.url(name)
    postgres.sql(
        "DO $$ BEGIN CREATE ROLE anon; EXCEPTION WHEN duplicate_object THEN NULL; END $$;"
        "ALTER DEFAULT PRIVILEGES GRANT ALL ON SCHEMAS TO anon, PUBLIC;"
        "ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO anon",
        url,
    )
    hosted = f"{url.replace('ql:', 'ql+asyncpg:')}?ssl=false&pgbouncer=true&search_path=public"
    server = serve(project("postgres"), AGENT_STORE_URL=hosted, AGENT_RETENTION_SECONDS=864000)
    commands = re.search(r"```sh\n(curl[^`]*/schedules[^`]*)```", MANUAL)[1]
    command = ["sh", "-c", commands.replace("http://127.0.0.1:8080", server.url)]
    said = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert said.count('"session_id":"mornings"') == 2, said + server.log
    assert postgres.sql("SELECT count(*) FROM agent_jobs.workflow_status", url) == "0"
    assert postgres.sql("SELECT has_schema_privilege('anon', 'agent_jobs', 'USAGE')", url) == "f"
    assert "AGENT_RETENTION_SECONDS" in User(server).post("0 0 1 * *").text


def test_as_a_guest_it_runs_hooks_with_no_token_and_leaves_the_process_alone(server, tmp_path):
    script, home = (ROOT / "tests/agents/dbos_guest.py").read_text(), server.project.path
    environment = project_environment(**server.variables | {"AGENT_STORE_URL": ""}, PYTHONPATH=home)
    command = [server.project.python, "-c", script, OFTEN]
    subprocess.run(command, cwd=tmp_path, env=environment, check=True, timeout=120)


def test_a_tick_is_refused_once_the_budget_is_spent(serve, model):
    arguments = ["--workers", "2"]
    server = serve(project(), arguments, **VARIABLES, AGENT_USER_DAILY_TOKENS=1)
    (ana := User(server)).add(OFTEN, prompt := model.script())
    wait_for(lambda: "refused: budget_exceeded" in server.log, 60)
    assert (len(model.asked(prompt)), len(ana.read()["messages"])) == (1, 2)


@pytest.mark.all_pairs
def test_it_exits_while_the_database_is_down(serve, receiver):
    postgres = Postgres()
    server = serve(project("postgres"), **VARIABLES, **receiver.variables, **postgres.empty_store())
    receiver.status = 503
    (ana := User(server)).say("hello")
    receiver.wait(ana.session, status=503)
    postgres.remove()
    wait_for(lambda: server.log.count("held up") > 6)
    server.process.terminate()
    server.process.wait(60)
