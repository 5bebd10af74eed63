import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.extras.pages import is_ready, sign_in
from tests.harness import Server, render


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Install Debian's chromium")
    with sync_playwright() as playwright:
        offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        yield playwright.chromium.launch(executable_path=program, args=[offline])


@pytest.fixture
def blank(browser):
    """A page that fails its test on a script error, a policy breach or a turn sent unguarded."""
    page, problems = browser.new_page(), []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda line: "Policy" in line.text and problems.append(line.text))

    def check(request):
        unguarded = request.url.endswith("/invocations") and "expect_turn" not in request.post_data
        address = request.url.removeprefix("blob:")
        if unguarded or not address.startswith("http://127.0.0.1:"):
            problems.append(request)

    page.on("request", check)
    yield page
    page.close()
    assert not problems


@pytest.fixture(scope="session")
def shop_server(model):
    agents = '{"support": build_agent, "billing": build_agent}, approvers={"refund": "manager"}'
    project = render("langgraph", extras=("chat-page", "console")).with_agent("shop")
    server = Server(
        project.edited("app/main.py", "(build_agent)", f"({agents})"),
        **model.environment,
        AGENT_AUTH="api-key",
        AGENT_API_KEYS="ana:ana,ben:ben,boss:boss",
        AGENT_ROLES="boss:manager,boss:operator",
        AGENT_CHECKPOINT_TURNS=3,
    )
    yield server
    server.kill()


@pytest.fixture
def shop(blank, shop_server):
    """The chat page, with ana signed in."""
    blank.goto(shop_server.url)
    sign_in(blank, "ana")
    is_ready(blank)
    return blank
