import asyncio
import hashlib
import json
import re
import threading
import time
from types import SimpleNamespace

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

from app.server.core.errors import ApiError
from app.server.core.settings import load_settings
from app.server.extras.jwt import keys
from app.server.extras.jwt.feature import JwtSettings, authenticator
from tests.extras.services import bearer, http_server, with_extras
from tests.harness import Call, error_code, new_id

pytestmark = pytest.mark.xdist_group("extras-jwt")
KEYS = {
    "RS256": rsa.generate_private_key(65537, 2048),
    "ES256": ec.generate_private_key(ec.SECP256R1()),
    "EdDSA": ed25519.Ed25519PrivateKey.generate(),
    "HS256": b"a shared secret that is long enough",
}


def token(algorithm="RS256", kid=None, key=None, **changes):
    claims = {"sub": "ana", "iss": "issuer", "aud": "agent", "exp": time.time() + 3600} | changes
    claims = {name: value for name, value in claims.items() if value is not None}
    return jwt.encode(claims, key or KEYS.get(algorithm), algorithm, {"kid": kid or algorithm})


class KeyServer:
    def __init__(self):
        self.published, self.fetches, self.fault = list(KEYS), 0, None
        self.answering = threading.Event()
        self.answering.set()

    def __call__(self, body):
        self.fetches += 1
        self.answering.wait(60)
        entries = [{"kty": "RSA", "kid": "encrypting", "use": "enc", "alg": "RSA-OAEP"}]
        for name in self.published:
            key = KEYS[name] if name == "HS256" else KEYS[name].public_key()
            entries.append(jwt.get_algorithm_by_name(name).to_jwk(key, True) | {"kid": name})
        return self.fault or (200, json.dumps({"keys": entries}).encode())


@pytest.fixture
def provider():
    provider = KeyServer()
    with http_server(provider) as url:
        provider.variables = {
            "AGENT_JWT_JWKS_URL": url,
            "AGENT_JWT_ISSUER": "issuer",
            "AGENT_JWT_AUDIENCE": "agent",
        }
        yield provider
        provider.answering.set()


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)
    monkeypatch.setattr(keys, "time", clock)
    monkeypatch.setattr(keys, "FETCH_TIMEOUT_SECONDS", 60)
    return clock


@pytest.fixture
def environment(provider, monkeypatch):
    for name, value in provider.variables.items():
        monkeypatch.setenv(name, value)
    return monkeypatch


def checker():
    authenticate = authenticator(load_settings(JwtSettings))

    async def check(token):
        """The user, or the error's status and message."""
        request = SimpleNamespace(headers={"authorization": f"Bearer {token}"})
        try:
            return (await authenticate(request)).user
        except ApiError as error:
            return f"{error.status} {error.message}"

    return check


@pytest.fixture
def check(environment, clock):
    return checker()


async def test_keys_on_this_machine_are_not_fetched_through_a_proxy(check, environment):
    with http_server(lambda *_: (502, b"")) as proxy:
        for name, value in {"http_proxy": proxy, "no_proxy": ""}.items():
            environment.setenv(name, value)
        assert await check(token("RS256")) == "ana"


@pytest.mark.parametrize("algorithm", ["RS256", "ES256", "EdDSA"])
async def test_a_good_token_names_its_user(check, algorithm):
    assert await check(token(algorithm, aud=["other", "agent"])) == "ana"


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"exp": 1}, "expired"),
        ({"exp": "soon"}, "well-formed"),
        ({"nbf": 2**33}, "not valid yet"),
        ({"iss": "issue"}, "AGENT_JWT_ISSUER"),
        ({"aud": "other"}, "AGENT_JWT_AUDIENCE"),
        ({"exp": None}, "needs the claims"),
        ({"iss": None}, "needs the claims"),
        ({"aud": None}, "AGENT_JWT_AUDIENCE"),
        ({"aud": "agent-2"}, "AGENT_JWT_AUDIENCE"),
        ({"aud": {"agent": 1}}, "AGENT_JWT_AUDIENCE"),
        ({"aud": None, "client_id": "agent"}, "AGENT_JWT_AUDIENCE"),
        ({"sub": None}, "AGENT_JWT_USER_CLAIM"),
        ({"algorithm": "ES256", "key": ec.generate_private_key(ec.SECP256R1())}, "signature"),
        ({"algorithm": "none", "kid": "RS256"}, "algorithm"),
        ({"algorithm": "HS256", "kid": "RS256"}, "algorithm"),
        ({"algorithm": "HS256"}, "key is not among"),
    ],
)
async def test_a_bad_token_is_refused_with_the_reason(check, changes, reason):
    answer = await check(token(**changes))
    assert answer.startswith("401 ") and reason in answer


@pytest.mark.parametrize(
    ("audience", "aud", "client_id", "answer"),
    [
        ("", None, "app", "ana"),  # Cognito's access token
        ("", None, "other", "401 .*AGENT_JWT_CLIENT_ID"),
        ("", None, ["app"], "401 .*AGENT_JWT_CLIENT_ID"),
        ("", None, None, "401 .*AGENT_JWT_CLIENT_ID"),
        ("", "app", None, "401 .*AGENT_JWT_CLIENT_ID"),  # its ID token
        ("", "api", "app", "ana"),
        ("agent", None, "app", "ana"),
        ("agent", "agent", None, "ana"),
        ("agent", "agent", "app", "ana"),
        ("agent", "agent", "other", "401 .*AGENT_JWT_CLIENT_ID"),
        ("agent", "other", "app", "401 .*AGENT_JWT_AUDIENCE"),
        ("agent", None, None, "401 .*AGENT_JWT_CLIENT_ID"),
    ],
)
async def test_a_token_may_name_its_app_in_client_id(environment, audience, aud, client_id, answer):
    environment.setenv("AGENT_JWT_AUDIENCE", audience)
    environment.setenv("AGENT_JWT_CLIENT_ID", "app")
    assert re.match(answer, await checker()(token(aud=aud, client_id=client_id)))


@pytest.mark.parametrize("text", ["", "abc", "a.b.c", "é.é.é", "W10.e30.", "W1tb" * 3000 + ".e30."])
async def test_what_is_no_token_causes_no_fetch(check, provider, text):
    assert (await check(text)).startswith("401 ")
    assert provider.fetches == 0


async def test_the_user_claim_is_a_setting(environment, clock):
    environment.setenv("AGENT_JWT_USER_CLAIM", "oid")
    check = checker()
    assert await check(token(oid="ben")) == "ben"
    assert (await check(token(oid=["ben"]))).startswith("401 ")


async def test_requests_share_a_fetch_even_with_unknown_key_ids(check, provider, clock):
    assert await asyncio.gather(*(check(token()) for _ in range(10))) == ["ana"] * 10
    clock.now = 10
    for _ in range(10):
        assert (await check(token(kid=new_id()))).startswith("401 ")
    assert provider.fetches == 2


async def test_keys_rotate_without_holding_up_other_callers(check, provider, clock):
    provider.published = ["RS256"]
    assert await check(token("RS256")) == "ana"
    provider.published, clock.now = ["RS256", "ES256"], 10
    provider.answering.clear()
    rotated = asyncio.create_task(check(token("ES256")))
    while provider.fetches < 2:
        await asyncio.sleep(0.01)
    assert await check(token("RS256")) == "ana"
    assert not rotated.done()
    provider.answering.set()
    assert await rotated == "ana"
    provider.published, clock.now = ["ES256"], 311
    assert (await check(token())).startswith("401 ")


@pytest.mark.parametrize("fault", [(500, b""), (200, b"<html>"), (200, b'{"keys": []}')])
async def test_cached_keys_serve_for_a_day_of_outage(check, provider, clock, fault):
    assert await check(token("RS256")) == "ana"
    provider.fault, clock.now = fault, 1000
    assert await check(token("RS256")) == "ana"
    assert (await check(token(kid="new"))).startswith("503 ")
    assert provider.fetches == 2
    clock.now = 100_000
    assert (await check(token())).startswith("503 ")
    provider.fault, clock.now = None, 100_010
    assert await check(token("RS256")) == "ana"


@pytest.mark.parametrize(
    ("name", "value"),
    [("JWKS_URL", ""), ("JWKS_URL", "keys.json"), ("ISSUER", " "), ("AUDIENCE", "")],
)
def test_a_bad_setting_is_named(environment, name, value):
    environment.setenv(f"AGENT_JWT_{name}", value)
    with pytest.raises(SystemExit, match=f"AGENT_JWT_{name}"):
        checker()


def test_missing_settings_stop_the_start():
    done = with_extras("maf").run("serve", PORT=0, AGENT_AUTH="jwt", OPENAI_API_KEY="dummy")
    assert done.returncode != 0
    assert "AGENT_JWT_ISSUER" in done.stderr and "Traceback" not in done.stderr


def test_a_server_keeps_users_apart_and_their_tokens_nowhere(serve, model, provider, tmp_path):
    provider.fault = (500, b"")
    server = serve(
        with_extras("maf", "sqlite").with_agent("probe"),
        AGENT_AUTH="jwt",
        AGENT_JWT_CACHE_SECONDS=1e-9,
        AGENT_LOG_LEVEL="debug",
        AGENT_STORE_URL=f"sqlite:///{tmp_path}/sessions.db",
        **provider.variables,
    )
    ana, ben, expired, session = token(), token(sub="ben"), token(exp=1), new_id()
    assert error_code(server.post("Hi", headers=bearer(ana))) == (503, "auth_unavailable")
    provider.fault = None
    for headers in (None, bearer(expired)):
        assert error_code(server.post("Hi", headers=headers)) == (401, "unauthenticated")

    prompt = model.script(Call("token_digest"), Call("whoami"))
    digest, who = (
        call["result"] for call in server.ask(prompt, session, bearer(ana))["tool_calls"]
    )
    assert digest == hashlib.sha256(ana.encode()).hexdigest()
    assert json.loads(who)["user"] == "ana"
    assert error_code(server.session(session, headers=bearer(ben))) == (404, "not_found")

    stored = b"".join(file.read_bytes() for file in tmp_path.iterdir()).decode("latin-1")
    assert digest in stored
    for text in (stored, server.log, repr(model.asked(prompt))):
        assert not any(secret.rpartition(".")[2] in text for secret in (ana, ben, expired))


@pytest.mark.parametrize(
    ("claim", "claims", "roles"),
    [
        ("", {"roles": ["manager"]}, set()),
        ("roles", {"roles": ["manager", 7]}, {"manager"}),
        ("roles", {"roles": "former manager"}, {"former manager"}),
        ("roles", {"roles": {"manager": False}}, set()),
        ("scope", {"scope": "read manager"}, {"read", "manager"}),
        ("realm.roles", {"realm": {"roles": ["manager"]}}, {"manager"}),
        ("realm.roles", {"realm": "manager"}, set()),
        ("https://example.com/roles", {"https://example.com/roles": ["manager"]}, {"manager"}),
    ],
)
async def test_roles_come_from_the_claim_that_is_named(environment, claim, claims, roles):
    environment.setenv("AGENT_JWT_ROLES_CLAIM", claim)
    request = SimpleNamespace(headers={"authorization": f"Bearer {token(**claims)}"})
    assert (await authenticator(load_settings(JwtSettings))(request)).roles == roles
