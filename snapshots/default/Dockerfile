# Builds for amd64 and arm64. Set AGENT_AUTH when you run it: until then it refuses outside callers.
FROM python:3.13-slim AS build
RUN pip install --no-cache-dir uv
WORKDIR /srv/agent
# Commit uv.lock, and the image gets the versions that you tested.
COPY pyproject.toml uv.lock* ./
RUN uv sync --no-dev --no-install-project --no-python-downloads $(test -f uv.lock && echo --locked)

FROM python:3.13-slim
RUN useradd --uid 10001 --create-home agent
WORKDIR /srv/agent
ENV PATH=/srv/agent/.venv/bin:$PATH PYTHONUNBUFFERED=1 AGENT_HOST=0.0.0.0
COPY --from=build /srv/agent/.venv .venv
COPY app app
RUN python -m compileall -q app && chmod -R a+rX app
RUN mkdir data && chown 10001 data
VOLUME /srv/agent/data
# Where a platform gives it no volume that lasts, start-up stops, so that no session is lost.
ENV AGENT_SQLITE_NEEDS_VOLUME=true
USER 10001
EXPOSE 8080
HEALTHCHECK --start-period=60s CMD ["python", "-c", "import http.client, os; c = http.client.HTTPConnection('127.0.0.1', int(os.getenv('PORT') or 8080)); c.request('GET', '/ping'); assert c.getresponse().status == 200"]
# No shell in between, so that SIGTERM reaches the server and running turns can finish.
CMD ["python", "-m", "app", "serve"]
