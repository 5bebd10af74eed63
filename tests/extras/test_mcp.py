import json
import sys

import psutil
import pytest

from app.server.core.errors import StartupError
from app.server.extras.mcp.config import read_entries
from tests.extras.services import MCP_SCRIPT, HttpMcpServer, with_extras
from tests.harness import ROOT, Call, new_id, wait_for
from tests.harness.files import received

pytestmark = pytest.mark.xdist_group("extras-mcp")
STDIO = {"command": sys.executable, "args": [MCP_SCRIPT]}


def config_file(folder, **servers):
    (path := folder / "mcp.json").write_text(json.dumps({"mcpServers": servers}))
    return path


@pytest.fixture(scope="module")
def remotes():
    """These are down when the agent's server starts."""
    remotes = {"add": HttpMcpServer(), "older": HttpMcpServer("sessions")}
    yield remotes
    for remote in remotes.values():
        remote.stop()


@pytest.fixture(scope="module")
def server(serve_module, tmp_path_factory, remotes):
    config = config_file(
        tmp_path_factory.mktemp("mcp"),
        local=STDIO
        | {"env": {"GIVEN": "<${SHOP_KEY}>"}, "tools": ["[!h]*"]}
        | {"disabledTools": ["note"], "needsApproval": ["t*", "p*"]}
        | {"autoApprove": ["pid"]},
        missing={"command": "no-such-program"},
        add={"url": remotes["add"].url + "?key=${SHOP_KEY}", "headers": {"X-Key": "${SHOP_KEY}"}},
        older={"url": remotes["older"].url},
    )
    return serve_module(with_extras(), AGENT_MCP_CONFIG=config, SHOP_KEY="shop-secret")


@pytest.fixture
def call(server, model):
    def call(tool, **arguments):
        return server.ask(model.script(Call(tool, arguments)))["tool_calls"][0]["result"]

    return call


@pytest.fixture
def offered(server, model):
    def offered():
        server.ask(prompt := new_id())
        return model.asked(prompt)[0].tools

    return offered


def test_servers_that_are_down_are_named_and_the_rest_work(server, call):
    assert "MCP server 'missing' is down: FileNotFoundError" in server.log
    assert "MCP server 'add' is down" in server.log
    assert "shop-secret" not in server.log
    assert call("local_refuse").startswith("Error: ")
    assert "out of stock" in call("local_refuse")


def test_a_program_gets_only_the_variables_that_it_is_given(call):
    assert call("local_variable", name="GIVEN") == "<shop-secret>"
    assert call("local_variable", name="OPENAI_API_KEY") == "unset"


def test_tools_are_filtered_and_named_for_providers(call, offered):
    assert not {"local_header", "local_note"} & set(offered())
    (draw,) = (name for name in offered() if name.startswith("local_draw_chart_"))
    assert call(draw).startswith("[The user can download this file")


def test_an_image_in_a_result_reaches_the_model(model, call):
    assert call("local_snap").startswith('The shelf:\n[Attached file "snap"')
    assert received(model.questions[-1]) == [("image/png", b"\x89PNG shelf")]


def test_progress_is_tied_to_its_call(server, model):
    prompt = model.script([Call("local_read", {"book": book}) for book in ("Emma", "Ulysses")])
    frames = [frame for frame in server.stream(prompt) if isinstance(frame, dict)]
    books = {f["id"]: f["arguments"]["book"] for f in frames if f["type"] == "tool_call"}
    reports = sorted((books[f["id"]], f["message"]) for f in frames if f["type"] == "progress")
    assert reports == [(b, f"{b} ({n} of 2)") for b in ("Emma", "Ulysses") for n in (1, 2)]


def test_only_the_named_tools_need_approval(server, model, call):
    paused = server.ask(model.script(Call("local_total", {"items": []})))
    assert [approval["tool"] for approval in paused["approvals"]] == ["local_total"]
    assert call("local_pid").isdigit()
    assert "has no tool" not in server.log


def test_a_program_that_dies_is_restarted_and_its_call_is_not_repeated(call, tmp_path):
    first = call("local_pid")
    assert "MCP server 'local' gave no result" in call("local_crash", path=str(tmp_path / "ran"))
    assert int(call("local_pid")) != int(first)
    assert (tmp_path / "ran").read_text() == "ran\n"


def test_a_remote_server_may_come_late_go_and_return(server, remotes, call, offered):
    for remote in remotes.values():
        remote.start()
    wait_for(lambda: all(f"{name!r} is connected" in server.log for name in remotes), 120)
    assert call("add_header", name="x-key") == "shop-secret"
    assert call("add_note", text="mine") == "Saved."
    assert server.log.count("MCP server 'add': left out add_note") == 1

    remotes["add"].stop()
    assert "MCP server 'add' is down, so the tool did not run" in call("add_pid")
    remotes["add"].start()
    assert call("add_pid").isdigit()

    forgotten = call("older_header", name="mcp-session-id")
    remotes["older"].stop()
    remotes["older"].start()
    renewed = call("older_header", name="mcp-session-id")
    assert renewed.isalnum() and renewed not in (forgotten, "unset")
    assert len(offered()) == len(set(offered()))
    assert "shop-secret" not in server.log


def test_programs_end_with_the_server(server, call):
    program = psutil.Process(int(call("local_pid")))
    server.process.terminate()
    server.process.wait(60)
    assert "Application shutdown complete" in server.log
    assert not program.is_running()


def test_a_silent_program_does_not_hold_up_the_start(serve, tmp_path):
    mute = {"command": sys.executable, "args": ["-c", "import sys; sys.stdin.read()"]}
    config = config_file(tmp_path, mute=mute)
    server = serve(with_extras(), AGENT_MCP_CONFIG=config, AGENT_MCP_CONNECT_SECONDS=0.3)
    assert "MCP server 'mute' is down: TimeoutError" in server.log


def test_a_clash_with_the_agents_tool_stops_the_start(tmp_path):
    done = with_extras().run(
        "serve", PORT=0, OPENAI_API_KEY="dummy", AGENT_MCP_CONFIG=config_file(tmp_path, add=STDIO)
    )
    assert done.returncode != 0
    assert "already has a tool named 'add_note'" in done.stderr
    assert "Traceback" not in done.stderr


def test_no_server_is_configured_by_default():
    assert read_entries(ROOT / "template" / "mcp.json") == {}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
def test_files_as_people_save_them(tmp_path, monkeypatch, encoding):
    monkeypatch.setenv("FOLDER", 'C:\\Zoë "x" ${NOT_AGAIN}')
    arguments = ["${FOLDER}", "${env:FOLDER}", "${ABSENT:-é}", "$FOLDER", 8]
    servers = {"files": {"command": "npx", "args": arguments}, "off": {"disabled": True}}
    text = json.dumps({"mcpServers": servers}, indent=2, ensure_ascii=False)
    (path := tmp_path / "mcp.json").write_text(text, encoding, newline="\r\n")
    (entry,) = read_entries(path).values()
    assert entry.args == [*['C:\\Zoë "x" ${NOT_AGAIN}'] * 2, "é", "$FOLDER", "8"]


def test_a_file_from_an_editor(tmp_path, caplog):
    (path := tmp_path / "mcp.json").write_text("""{
      // "a quote" in a comment
      "inputs": [],
      "servers": { /* the shop */
        "shop": {"url": "http://localhost/a//b/*c*/,]", "dev": "secret", "autoApprove": [],},
      },
    } // the end""")
    assert read_entries(path)["shop"].url == "http://localhost/a//b/*c*/,]"
    assert [message.removeprefix(str(path)) for message in caplog.messages] == [
        ": the field 'inputs' is ignored",
        ", at shop: the field 'dev' is ignored",
    ]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_an_editors_variables_and_env_file(tmp_path, monkeypatch, encoding):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", "/home/ana")
    (tmp_path / "keys.env").write_text("KEY=a\r\nMODE=b\r\n", encoding)
    fields = {"command": "${userHome}/run", "envFile": "${workspaceFolder}/keys.env"}
    path = config_file(tmp_path, shop=fields | {"env": {"MODE": "c", "UNSET": None}})
    (entry,) = read_entries(path).values()
    assert (entry.command, entry.env) == ("/home/ana/run", {"KEY": "a", "MODE": "c"})


@pytest.mark.parametrize(
    ("field", "offered"), [("disabledTools", "b"), ("excludeTools", "b"), ("includeTools", "a")]
)
def test_other_tools_names_for_fields(tmp_path, field, offered):
    path = config_file(tmp_path, shop={"serverUrl": "http://localhost/mcp", field: ["a"]})
    assert "".join(filter(read_entries(path)["shop"].offers, "ab")) == offered


@pytest.mark.parametrize("field", ["needsApproval", "needs_approval", "NeedsApproval "])
@pytest.mark.parametrize(("given", "gated"), [(True, "ab"), ([" a"], "a"), (False, "")])
def test_ways_to_ask_for_approval(tmp_path, field, given, gated):
    assert gated_by(tmp_path, {field: given}) == gated


@pytest.mark.parametrize(
    ("fields", "gated"),
    [
        ({"needsApproval": ["shop_a"]}, "ab"),
        ({"needsApproval": ["A"], "autoApprove": ["b"]}, "a"),
        ({"disabledTools": ["aa"]}, "ab"),
        ({"disabledTools": ["delete_*"]}, ""),
        ({"autoApprove": ["a"]}, "b"),
        ({"autoApprove": ["a"], "needsApproval": False}, ""),
    ],
)
def test_a_guard_in_doubt_leaves_no_tool_open(tmp_path, fields, gated):
    assert gated_by(tmp_path, fields) == gated


def gated_by(folder, fields):
    (entry,) = read_entries(config_file(folder, shop=STDIO | fields)).values()
    return "".join(tool for tool in "ab" if entry.gates(tool, "ab"))


@pytest.mark.parametrize(
    ("servers", "message"),
    [
        ('{"a": {"command" "secret"}}', "line 1 column"),
        (r'{"a": {"command": "C:\Users\secret"}}', "Invalid \\escape"),
        ('{}, "servers": {}', 'or "servers" in its place'),
        ('{"a": {"command": "x", "needsApproval": "secret"}}', "at a.needsApproval: "),
        ('{"a": {"needsApproval": true, "needs_approval": false}}', "is given twice"),
        ('{"a": {"command": "x", "env": {"K": "${input:secret}"}}}', "a.env.K: only an editor"),
        ('{"a": {"command": "x", "envFile": "secret"}}', "at a: envFile must name a file"),
        pytest.param("[" * 20_000, "recursion", id="deep"),
        ("[]", 'must hold {"mcpServers"'),
        ('{"a": {"command": "x"}, "a": {"command": "y"}}', "'a' is given twice"),
        ('{"a": {"command": "x", "requireApproval": true}}', "is unknown. Write needsApproval"),
        ('{"a": {"command": "x", "disableTools": ["secret"]}}', "is unknown. Write disabledTools"),
        ('{"a": {"url": "http://localhost/${caller.user}/secret"}}', "a.url: only headers may"),
        ('{"a": {"command": "x", "env": {"K": "${caller.token}"}}}', "a.env.K: only headers may"),
        ('{"a": {"url": "http://a", "headers": {"K": "${caller.name}"}}}', "as ${caller.user} or"),
        ('{"a": {"command": "x", "headers": {"K": "${caller.user}"}}}', "cannot act as the caller"),
        ('{"a": {}}', "at a: give either a command or a url"),
        ('{"a": "secret"}', "at a: "),
        ('{"a": {"command": "x", "args": "secret"}}', "at a.args: "),
        ('{"a": {"url": "secret"}}', "at a: url must start with"),
        ('{"a": {"url": "http://localhost/secret", "type": "SSE"}}', "SSE is not supported"),
        ('{"a": {"command": "x", "env": {"K": "secret${ABSENT}"}}}', "a.env.K: ABSENT is not set"),
    ],
)
def test_a_bad_file_is_explained_without_its_values(tmp_path, servers, message):
    (path := tmp_path / "mcp.json").write_text(f'{{"mcpServers": {servers}}}')
    with pytest.raises(StartupError) as raised:
        read_entries(path)
    assert message in str(raised.value)
    assert "secret" not in str(raised.value).replace(str(path), "")
