"""In a real browser, only a page whose origin is listed by name can use its user's cookie."""

from contextlib import ExitStack

import pytest

from tests.extras.conftest import browser  # noqa: F401
from tests.extras.services import http_server
from tests.harness import new_id, render

pytestmark = pytest.mark.xdist_group("origins")
POST = """async ([url, body, options]) => {
  try {
    // A Blob with no type is sent without asking first.
    const reply = await fetch(url, { method: "POST", body: new Blob([JSON.stringify(body)]), ...options });
    return [reply.status, reply.headers.get("x-should-retry")];
  } catch {
    return "hidden";
  }
}"""
COOKIE = {"credentials": "include"}
ASKS_FIRST = {"headers": {"Content-Type": "application/json"}}


@pytest.fixture(scope="module")
def origins():
    with ExitStack() as stack:
        pages = [stack.enter_context(http_server(lambda *_: (200, b"<p>Hi"))) for _ in range(2)]
        yield dict(zip(("named", "other"), pages, strict=True))


@pytest.fixture(scope="module")
def server(serve_module, origins):
    """The cookie stands for a sign-in: it is the user."""
    settings = {"AGENT_AUTH": "header", "AGENT_USER_HEADER": "Cookie"}
    project = render(protocols=("chat-completions",))
    return serve_module(project, AGENT_CORS_ORIGINS=f"*,{origins['named']}", **settings)


@pytest.fixture
def post(browser, server, origins):  # noqa: F811
    page = browser.new_page()
    page.context.add_cookies([{"name": "user", "value": "ana", "url": server.url}])

    def post(origin, options, path="/invocations", **body):
        page.goto(origins[origin])
        return page.evaluate(POST, [server.url + path, body, options])

    yield post
    page.close()


@pytest.mark.parametrize("options", [COOKIE, COOKIE | ASKS_FIRST], ids=["simple", "preflight"])
@pytest.mark.parametrize(
    ("origin", "seen", "stored"), [("named", [200, None], 200), ("other", "hidden", 404)]
)
def test_a_cookie_counts_only_from_a_named_origin(server, post, options, origin, seen, stored):
    assert post(origin, options, prompt="hi", session_id=(session := new_id())) == seen
    assert server.session(session, headers={"Cookie": "user=ana"}).status_code == stored


def test_any_origin_may_call_without_it_and_read_what_the_sdks_need(post):
    assert post("other", ASKS_FIRST, "/v1/chat/completions") == [401, "false"]
