"""Moves on the console's page, and the users' side of what it shows."""

from urllib.parse import urlencode

from playwright.sync_api import expect

from tests.extras.pages import sign_in
from tests.extras.services import bearer
from tests.harness import Call, new_id, render, say, wait_for

CUSTOMERS = [f"user{number}" for number in range(20)]
VARIABLES = {
    "AGENT_AUTH": "api-key",
    "AGENT_API_KEYS": ",".join(f"{n}:{n}" for n in ("ana", "olga", "mia", "max", *CUSTOMERS)),
    "AGENT_ROLES": "olga:operator,olga:manager,mia:manager,max:manager",
    "AGENT_HISTORY_TURNS": 2,
}


def project():
    """With no chat page."""
    agents = (
        '({"support": build_agent, "billing": build_unpriced}, approvers={"refund": "manager"})'
    )
    made = render("langgraph", extras=("console", "evals")).with_agent("support")
    made = made.edited("app/main.py", "import build_agent", "import build_agent, build_unpriced")
    return made.edited("app/main.py", "(build_agent)", agents)


def open_as(page, server, key, **address):
    page.goto(f"{server.url}/console#{urlencode(address)}")
    expect(page.get_by_role("alert")).to_have_text("This server needs an API key or token.")
    sign_in(page, key)


def link(page, name):
    return page.get_by_role("link", name=name, exact=True)


def card(page, amount):
    return page.locator(".approval").filter(has_text=f'"amount": {amount}')


class Customer:
    def __init__(self, server, model, name=None):
        self.server, self.model, self.name = server, model, name or CUSTOMERS.pop()
        self.headers, self.session = bearer(self.name), new_id()

    def says(self, *steps, prompt=None, session=None, status=200, **fields):
        prompt = self.model.script(*steps, prompt=prompt)
        response = self.server.post(prompt, session or self.session, self.headers, **fields)
        assert response.status_code == status, response.text
        return prompt

    def wants(self, amount, prompt=None, text="I will ask."):
        """The session whose refund then waits."""
        asking = say(text, Call("refund", {"amount": amount}))
        self.says(asking, "Settled.", prompt=prompt, session=(session := new_id()))
        return session

    def rates(self, turn, rating, comment=None):
        path, body = f"/sessions/{self.session}/turns/{turn}/feedback", {"rating": rating}
        response = self.server.http.put(
            path, json=body | {"comment": comment}, headers=self.headers
        )
        response.raise_for_status()

    def read(self, session):
        return self.server.http.get(f"/sessions/{session}", headers=self.headers)

    def results(self, session):
        """Once its refund has been decided."""
        wait_for(lambda: self.read(session).json()["messages"][-1]["content"] == "Settled.")
        return [m["content"] for m in self.read(session).json()["messages"] if m["role"] == "tool"]
