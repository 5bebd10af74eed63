"""A server with a durable store, from start-up to SIGTERM."""

from tests.conformance.steps import history
from tests.harness import Call, Gate, error_code, new_id, render, wait_for
from tests.harness.stores import PASSWORD, service
from tests.stores.storage import sql, stored_bytes


def test_a_refused_store_stops_start_up_without_showing_the_password(model):
    url = service("postgres").url("no_such_database")
    project = render("strands", "postgres")
    done = project.run("serve", "--port", 0, AGENT_STORE_URL=url, **model.environment)
    assert done.returncode != 0
    assert 'AGENT_STORE_URL: database "no_such_database" does not exist' in done.stderr
    assert PASSWORD not in done.stdout + done.stderr
    assert "Traceback" not in done.stderr


def test_sigterm_finishes_turns_within_a_limit_and_retention_erases_them(serve, model):
    server = serve(render("autogen", "sqlite"), AGENT_SHUTDOWN_SECONDS=6)
    quick, stuck = new_id(), new_id()
    server.ask("first", stuck)
    gates = {quick: Gate(), stuck: Gate()}
    replies = {name: server.post_later(model.script(gate), name) for name, gate in gates.items()}
    for gate in gates.values():
        gate.wait()
    server.process.terminate()
    wait_for(lambda: "Shutting down" in server.log)
    gates[quick].open()
    assert replies[quick].result().json()["turn"] == 1
    assert error_code(replies[stuck].result()) == (503, "shutting_down")
    server.process.wait(60)
    gates[stuck].open()
    assert sql("sqlite", server.variables, "SELECT count(lease) FROM agent_sessions") == "0"
    turns = "SELECT count(*) FROM agent_parts WHERE name LIKE 'turn/%'"
    assert sql("sqlite", server.variables, turns) == "2"

    server.start(AGENT_RETENTION_SECONDS=0.5)
    server.ask("A session that falls idle while the server runs.")
    wait_for(lambda: stored_bytes("sqlite", server.variables) == 0)
    assert error_code(server.post("second", stuck, expect_turn=2)) == (409, "turn_mismatch")


def test_workers_share_one_sqlite_file(serve, model):
    server = serve(render("autogen", "sqlite").with_agent("probe"), ["--workers", "2"])
    wait_for(lambda: server.log.count("Application startup complete") == 2, 240)
    session = new_id()
    racing = [server.post_later(model.script(Call("count", {})), session) for _ in range(12)]
    results = {future.result().json()["tool_calls"][0]["result"] for future in racing}
    assert results == {f"count={number + 1}" for number in range(12)}
    assert len(history(server, model, session)) == 12
