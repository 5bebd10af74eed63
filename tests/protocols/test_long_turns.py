"""Reasoning, progress and speakers, background responses, and `agent chat` on a bad connection."""

import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import openai
import pytest

from app.demo.conversation import THOUGHT
from tests.clients.chats import CLIENTS
from tests.conformance.steps import runs
from tests.harness import Call, Fail, Gate, Reply, new_id, say, wait_for
from tests.harness.files import png, received
from tests.protocols.chats import Chat
from tests.protocols.clients import check_schemas, decisions, refusal, respond, sdk
from tests.protocols.projects import ANA, SETTINGS, with_protocols

pytestmark = pytest.mark.xdist_group("protocols-long-turns")
REPORT = Call("report", {"times": 2})
UNKEPT = ("response.reasoning_summary_text.delta", "keepalive")


@pytest.fixture(scope="module")
def server(serve_module):
    project = with_protocols("langgraph", "sqlite").with_agent("talkative")
    project = project.edited("app/agent.py", "probes.count,", "probes.count, probes.report,")
    server = serve_module(
        project, AGENT_SHOW_REASONING="true", AGENT_STREAM_TEXT="live", **SETTINGS
    )
    server.http.headers.update(ANA)
    return server


@pytest.fixture(scope="module")
def replica(serve_module, server):
    return serve_module(server.project, **server.variables)


def busy(model, *between, ending="All done."):
    """A team's turn with an event of each kind."""
    first = Reply("On it.", [REPORT], thinks=True)
    steps = first, *between, Reply(ending, thinks=True), "Edited."
    return model.script(*steps, prompt=f"team {new_id()}")


def places(events):
    """What a replay must keep of each event."""
    return [
        (e.sequence_number, e.type, getattr(e, "output_index", None), item_id(e))
        for e in events
        if e.type not in UNKEPT
    ]


def item_id(event):
    return event.item.id if "output_item" in event.type else getattr(event, "item_id", None)


def ended(server, response_id):
    wait_for(lambda: sdk(server).retrieve(response_id).status != "in_progress")
    return sdk(server).retrieve(response_id)


@pytest.mark.parametrize("ending", ["It is [hidden].", "It is 1111-2222."])
def test_ag_ui_shows_reasoning_progress_and_speakers(model, thread, ending):
    run = thread.run(prompt := busy(model, ending=ending))
    shown = {m["role"]: [] for m in thread.messages}
    for message in thread.messages:
        shown[message["role"]].append(message["content"])
    assert shown["reasoning"] == [THOUGHT, THOUGHT]
    call_id = run.of("TOOL_CALL_START")[0]["toolCallId"]
    assert shown["activity"] == [{"toolCallId": call_id, "message": "step 1 of report"}]
    said = [(m["name"], m["content"].strip()) for m in thread.messages if m["role"] == "assistant"]
    assert said == [("writer", "On it."), ("writer", "It is [hidden]."), ("editor", "Edited.")]
    assert [event["stepName"] for event in run.of("STEP_FINISHED")] == ["writer", "editor"]
    thread.run(following := model.script())
    assert model.prompts_seen(following) == [prompt, following]


@pytest.mark.parametrize("client", CLIENTS)
def test_real_clients_take_them_and_send_them_back(server, model, new_chat, client):
    chat, first, second = new_chat(server, client, stream=True), busy(model), model.script("Yes.")
    assert chat.say(first)
    assert THOUGHT.strip() in json.dumps(chat.history)
    assert chat.say(second) == "Yes."
    assert model.prompts_seen(second) == [first, second]
    assert "tool" in dict(model.saw(second))


def test_a_chat_gets_reasoning_apart_from_the_reply(server, model):
    chat = Chat(server, model)
    assert THOUGHT not in chat.say(busy(model))
    assert chat.last["choices"][0]["message"]["reasoning_content"] == THOUGHT * 2


def test_responses_shows_them_and_takes_reasoning_back(server, model):
    with sdk(server).stream(model="any", input=(prompt := busy(model))) as stream:
        events, streamed = list(stream), stream.get_final_response()
    assert [event.sequence_number for event in events] == list(range(len(events)))
    progress = [(e.name, e.progress) for e in events if e.type == "keepalive"]
    assert progress == [(streamed.output[2].name, f"step {n} of report") for n in (0, 1)]
    for response in (streamed, whole := respond(server, busy(model))):
        thoughts = [item.summary[0].text for item in response.output if item.type == "reasoning"]
        assert thoughts == [THOUGHT, THOUGHT]
        speakers = [item.speaker for item in response.output if item.type == "message"]
        assert speakers == ["writer", "writer", "editor"]
    stored = server.http.get(f"/v1/responses/{whole.id}").json()
    check_schemas(stored)
    assert [item["id"] for item in stored["output"]] == [item.id for item in whole.output]
    assert THOUGHT not in str(stored)
    history = [{"role": "user", "content": prompt}, *whole.output]
    for parent in (None, whole):
        respond(server, [*history, {"role": "user", "content": model.script()}], parent)
        assert THOUGHT not in "".join(model.questions[-1].texts("assistant"))


@pytest.mark.parametrize("ending", ["It is [hidden].", "It is 1111-2222."])
def test_a_stream_is_resumed_on_another_replica_live_and_later(server, replica, model, ending):
    prompt = busy(model, gate := Gate(), ending=ending)
    own = sdk(server).create(model="any", input=prompt, background=True, stream=True)
    live = [next(own) for _ in range(4)]
    name, cursor = live[0].response.id, live[-1].sequence_number
    gate.wait()
    running = sdk(replica).retrieve(name)
    assert (running.status, running.background) == ("in_progress", True)
    resumed = sdk(replica).retrieve(name, stream=True, starting_after=cursor)
    joined = [next(resumed)]
    gate.open()
    live, joined = [*live, *own], [*joined, *resumed]
    with sdk(replica).stream(response_id=name) as stream:
        replayed, final = list(stream), stream.get_final_response()
    assert final.output_text == live[-1].response.output_text == "On it.It is [hidden].\n\nEdited."
    deltas = [event.delta for event in replayed if event.type == "response.output_text.delta"]
    assert "".join(deltas) == final.output_text

    def kept(events):  # filtered text comes again in one piece
        return [p for p in places(events) if "hidden" in ending or "text.delta" not in p[1]]

    assert kept(replayed) == kept(live)
    assert kept(joined) == kept(live[4:])
    late = live[-6].sequence_number
    assert kept(sdk(replica).retrieve(name, stream=True, starting_after=late)) == kept(live[-5:])
    with sdk(server).stream(response_id=name, starting_after=late) as stream:
        assert kept(stream) == kept(live[-5:])


def test_a_background_response_is_polled_and_answered(server, replica, model, effect):
    prompt = model.script(gate := Gate(), Call("spend", {"path": str(effect)}), "Spent.")
    asked = {"conversation": new_id(), "background": True}
    begun = respond(server, prompt, **asked)
    assert (begun.status, begun.output) == ("in_progress", [])
    assert refusal(sdk(replica, "ben").retrieve, begun.id)[0] == 404
    assert refusal(sdk(replica, "ben").cancel, begun.id)[0] == 404
    retry = {"x-stainless-retry-count": "1"}
    assert respond(replica, prompt, extra_headers=retry, **asked).id == begun.id
    gate.open()
    answered = respond(replica, decisions(ended(replica, begun.id)), **asked)
    done = ended(server, answered.id)
    assert (done.output_text, runs(effect)) == ("Spent.", 1)
    assert sdk(server).cancel(done.id) == done
    assert refusal(respond, server, "Hi.", background=True, store=False)[2] == "store"
    assert refusal(sdk(server).retrieve, done.id, starting_after="x")[2] == "starting_after"


def test_a_reader_on_another_replica_gets_a_pauses_items(server, replica, model, effect):
    prompt = model.script(gate := Gate(), Call("spend", {"path": str(effect)}))
    begun = respond(server, prompt, background=True)
    gate.wait()
    events = iter(sdk(replica).retrieve(begun.id, stream=True))
    assert next(events).type == "response.created"
    gate.open()
    *earlier, last = events
    done = [event.item for event in earlier if event.type == "response.output_item.done"]
    assert (done, done[-1].type) == (last.response.output, "mcp_approval_request")


def test_cancelled_and_failed_responses_stay_readable(server, replica, model):
    asked = {"conversation": new_id(), "background": True}
    prompt = model.script(gate := Gate(), Fail())
    stopped = respond(server, prompt, **asked)
    gate.wait()
    assert [sdk(replica).cancel(stopped.id).status for _ in range(2)] == ["cancelled"] * 2
    failed = ended(replica, respond(server, prompt, **asked).id)  # the same words, on purpose
    gate.open()
    assert (failed.status, failed.error.code) == ("failed", "turn_failed")
    for _ in range(2):
        respond(server, model.script(), conversation=asked["conversation"])
        statuses = [sdk(replica).retrieve(each.id).status for each in (stopped, failed)]
        assert statuses == ["cancelled", "failed"]
    with pytest.raises(openai.APIError, match="cancelled"):
        list(sdk(replica).retrieve(stopped.id, stream=True, starting_after=50))
    sdk(server).delete(failed.id)
    assert refusal(sdk(server).retrieve, failed.id)[0] == 404


def test_deleting_a_running_response_stops_it(server, model):
    begun = respond(server, prompt := model.script(gate := Gate()), background=True)
    gate.wait()
    sdk(server).delete(begun.id)
    gate.open()
    assert refusal(sdk(server).retrieve, begun.id)[0] == 404
    assert prompt not in server.http.get("/sessions").text


def chat(server, *lines, url=None, session=None, **variables):
    arguments = ["--url", url or server.url, "--session", session or new_id()]
    typed = "".join(f"{line}\n" for line in lines)
    done = server.project.run("chat", *arguments, input=typed, AGENT_KEY="key-of-ana", **variables)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@contextmanager
def proxy(server, cuts):
    """Yields its address and the requests. It breaks one reply in the middle of each of `cuts`."""
    requests = []

    def carry(source, sink, is_reply):
        with suppress(OSError):
            while data := source.recv(65536):
                if not is_reply:
                    requests.append(data)
                elif cuts and cuts[0] in data:
                    sink.sendall(data.partition(cuts.pop(0))[0])
                    break
                sink.sendall(data)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)
        source.close()

    def accept():
        with suppress(OSError):
            while True:
                near = listener.accept()[0]
                far = socket.create_connection(("127.0.0.1", server.port))
                for ends in ((near, far, False), (far, near, True)):
                    threading.Thread(target=carry, args=ends, daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, daemon=True).start()
        yield f"127.0.0.1:{listener.getsockname()[1]}", requests
        listener.shutdown(socket.SHUT_RDWR)


def test_chat_attaches_files_and_shows_reasoning_and_progress(server, model, tmp_path):
    names = ["Zoë's photo.PNG", "b c.png", "d e.png", "f.png", "unwanted.png"]
    photos = [png() for _ in names]
    for name, data in [*zip(names, photos, strict=True), ("a.zip", b"PK\0")]:
        (tmp_path / name).write_bytes(data)
    paths = ["~/Zoë's photo.PNG", '"~/b c.png" ', rf"{tmp_path}/d\ e.png '~/f.png'", "~"]
    lines = ["/attach ~/unwanted.png ~/a.zip", "Look.", "/detach"]
    lines += [f"/attach {path}" for path in paths]
    shown = chat(server, *lines, "Look.", busy(model), HOME=tmp_path)
    assert [data for _, data in received(model.questions[-1])] == photos[:4]
    assert "The model cannot take 'a.zip'" in shown
    assert "Not attached: there is no file at ~" in shown
    assert f"you> [thinking] {THOUGHT}\n" in shown
    assert "[report: step 1 of report]" in shown


def test_chat_rejoins_after_broken_connections(server, model):
    prompt = model.script(say("one two three", Call("count")), "four five six")
    with proxy(server, [b"data: ", b"count=1", b"five"]) as (url, requests):
        shown = chat(server, prompt, url=url)
    assert "[writer]\none two three[count {}]\n[-> count=1]\nfour five six\n" in shown
    sent = b"".join(requests).lower()
    assert (sent.count(b"post /invocations"), sent.count(b"last-event-id")) == (1, 2)


def test_chat_joins_a_turn_that_is_running(server, model):
    prompt = model.script(say("So far.", Call("count")), gate := Gate(), "The rest.")
    server.post(prompt, session := new_id(), background=True)
    with proxy(server, []) as (url, requests), ThreadPoolExecutor() as pool:
        shown = pool.submit(chat, server, following := model.script(), url=url, session=session)
        wait_for(lambda: shown.done() or b"/stream" in b"".join(requests))
        gate.open()
        for text in (f"running: {prompt}", "So far.", "The rest.", f"re: {following}"):
            assert text in shown.result()


def test_a_response_whose_process_died_is_interrupted(server, replica, model):
    begun = respond(replica, model.script(gate := Gate()), background=True)
    gate.wait()
    replica.kill()
    gate.open()
    response = ended(server, begun.id)
    assert (response.status, response.error.code) == ("failed", "interrupted")
