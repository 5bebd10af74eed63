import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.routing import Mount

from app.demo import server
from tests.harness import Model
from tests.harness.scripted import scripted_model

ROLE = {"AccessKeyId": "ROLEKEY", "SecretAccessKey": "secret", "Token": "token"}


class Elsewhere(BaseHTTPRequestHandler):
    """Stands for every service but the scripted model. Only /role answers, with credentials."""

    def answer(self):
        self.server.reached.append(f"{self.command} {self.path}")
        self.send_response(200 if self.path == "/role" else 400)
        self.end_headers()
        self.wfile.write(json.dumps(ROLE | {"Expiration": "2099-01-01T00:00:00Z"}).encode())

    do_GET = do_POST = do_CONNECT = answer


@pytest.fixture
def elsewhere():
    with ThreadingHTTPServer(("127.0.0.1", 0), Elsewhere) as server:
        server.reached, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def owners_settings(elsewhere, tmp_path):
    """What an owner may have set for real use. All of it leads `elsewhere`."""
    url, config = elsewhere.url, tmp_path / "aws-config"
    config.write_text(
        f"[profile work]\nregion = eu-west-1\nendpoint_url = {url}\n"
        "ignore_configured_endpoint_urls = true\nuse_fips_endpoint = true\n"
        "use_dualstack_endpoint = true\n"
    )
    urls = """
        OPENAI_BASE_URL OPENAI_API_BASE AZURE_OPENAI_ENDPOINT AZURE_OPENAI_BASE_URL
        ANTHROPIC_BASE_URL ANTHROPIC_API_URL ANTHROPIC_API_BASE ANTHROPIC_BEDROCK_BASE_URL
        AWS_ENDPOINT_URL AWS_ENDPOINT_URL_BEDROCK_RUNTIME AWS_BEDROCK_RUNTIME_ENDPOINT
        GOOGLE_GEMINI_BASE_URL GOOGLE_VERTEX_BASE_URL GEMINI_API_BASE LANGSMITH_GATEWAY
        LITELLM_MODEL_COST_MAP_URL LITELLM_ANTHROPIC_BETA_HEADERS_URL
        HTTP_PROXY HTTPS_PROXY http_proxy https_proxy
    """
    keys = """
        OPENAI_API_KEY AZURE_OPENAI_API_KEY AZURE_OPENAI_AD_TOKEN ANTHROPIC_API_KEY
        ANTHROPIC_AUTH_TOKEN GEMINI_API_KEY GOOGLE_API_KEY
    """
    return {
        **dict.fromkeys(urls.split(), url),
        **dict.fromkeys(keys.split(), "owners-key"),
        "AWS_CONFIG_FILE": config,
        "AWS_PROFILE": "work",
        "AWS_CONTAINER_CREDENTIALS_FULL_URI": f"{url}/role",
        "GOOGLE_GENAI_USE_VERTEXAI": "true",
        "GOOGLE_GENAI_USE_ENTERPRISE": "true",
        "GOOGLE_CLOUD_PROJECT": "owners-project",
        "GOOGLE_CLOUD_LOCATION": "europe-west1",
        "LITELLM_LOCAL_MODEL_COST_MAP": None,  # the project must set this itself
    }


@pytest.fixture
def model(provider, monkeypatch):
    """The recording model, in the provider's format. It keeps the HTTP `requests` too."""
    model = Model()
    model.requests = []

    def recording(app):
        async def record(scope, receive, send):
            model.requests.append(request := Request(scope))
            request.state.body = b""

            async def copying():
                message = await receive()
                request.state.body += message.get("body", b"")
                return message

            await app(scope, copying, send)

        return record

    mount = Mount("", routes=server.routes(model), middleware=[Middleware(recording)])
    monkeypatch.setattr(server, "routes", lambda _: [mount])
    with scripted_model(model, provider) as model.environment:
        yield model
