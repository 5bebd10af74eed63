"""A project that is given no answer and no setting loses no chat."""

import redis
import yaml

from tests.conformance.steps import history, notes
from tests.harness import Call, Project, Server, render
from tests.harness.projects import run_copier, template_copy
from tests.harness.stores import Redis
from tests.tooling.repositories import commit, git


def test_chats_outlast_a_full_cache_and_a_restart(tmp_path, model, request):
    run_copier(template_copy(), tmp_path, {})
    commit(tmp_path)
    project = Project(tmp_path, "strands", "openai", "sqlite")
    server = Server(project, AGENT_CACHE_MAX_SESSIONS=2, **model.environment)
    request.addfinalizer(server.kill)
    chats = {name: model.script(Call("add_note", {"text": name})) for name in "abcde"}
    for session, prompt in chats.items():
        server.ask(prompt, session)

    assert [notes(server, model, session) for session in chats] == [[name] for name in chats]
    server.restart()
    assert [history(server, model, session)[0] for session in chats] == [*chats.values()]
    assert (tmp_path / "data/sessions.db").exists()
    assert git(tmp_path, "status", "--porcelain") == ""


def test_the_redis_of_compose_flushes_each_write_to_a_volume(request):
    compose = yaml.safe_load((render(store="redis").path / "compose.yaml").read_bytes())
    service = compose["services"]["redis"]
    started = Redis(*service["command"].partition("--requirepass agent")[2].split())
    request.addfinalizer(started.remove)

    with redis.Redis.from_url(started.url(0), decode_responses=True) as client:
        settings = client.config_get("append*")

    assert (settings["appendonly"], settings["appendfsync"]) == ("yes", "always")
    assert service["volumes"] == [f"{name}:/data" for name in compose["volumes"]]
