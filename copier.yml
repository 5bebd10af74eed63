_min_copier_version: "9.19"
_subdirectory: template

# `copier update` applies this list to the old version too, where a newer question has no
# answer: hence each `default`.
_exclude:
  - /_parts
  - /_starters
  - |-
    {% set package = "/" ~ package | default("app") %}
    {% set server = package ~ "/server" %}
    {% set framework = framework | replace("-", "_") %}
    {% set provider = provider | default("openai") | replace("-", "_") %}
    {% set store = store | default("memory") %}
    {% set protocols = protocols | default([]) %}
    {% set extras = extras | default([]) %}

    {# In a repository that has its own agent, all but mcp.json goes into the package. #}
    {% if agent | default("") %}
    {% for path in [".dockerignore", ".github", ".gitignore", "AGENTS.md", "Dockerfile", "pyproject.toml", "README.md", ".env.example", "compose.yaml"] %}
    /{{ path }}
    {% endfor %}
    {% for path in ["agent.py", "model.py", "tools.py", "tests/test_agent.py"] %}
    {{ package }}/{{ path }}
    {% endfor %}
    {% else %}
    {% for path in [".env.example", ".gitattributes", ".gitignore", "README.md", "requirements.txt", "ruff.toml"] %}
    {{ package }}/{{ path }}
    {% endfor %}
    /tests/conftest.py
    /tests/pytest.ini
    /tests/server/first
    {% endif %}

    {% if "evals" not in extras %}/{{ tests | default("tests") }}/server/test_cases.py{% endif %}

    {# Of each of these sets, only what was chosen. A pattern that ends in / would leave the
       folder, empty. The memory store is in none, since the tests run on it. #}
    {% for folder, chosen, names in [
      ("adapters", [framework], "adk autogen langgraph maf openai_agents strands"),
      ("stores", [store], "agentcore postgres redis sqlite"),
      ("protocols", protocols, "a2a ag-ui chat-completions responses"),
      ("extras", extras, "chat-page console documents evals jobs jwt mcp memory summaries telemetry"),
    ] %}
    {% for name in names.split() if name not in chosen %}
    {{ server }}/{{ folder }}/{{ name | replace("-", "_") }}
    {% endfor %}
    {% endfor %}
    {{ server }}/extras/memory/bridges/[!_]*.py
    {% if "memory" in extras %}!{{ server }}/extras/memory/bridges/{{ framework }}.py{% endif %}
    {% set replays_steps = "jobs" in extras or "evals" in extras %}
    {{ server }}/turns/recordings/bridges/[!_]*.py
    {% if replays_steps %}!{{ server }}/turns/recordings/bridges/{{ framework }}.py{% endif %}

    {# Each of these, only if it is needed. #}
    {% set is_shared = store in ["sqlite", "postgres", "redis"] %}
    {% set replays = protocols | reject("eq", "a2a") | list %}
    {% set openai = protocols | select("in", ["responses", "chat-completions"]) | list %}
    {% for path, needed in {
      "adapters/attributes.py": framework in ["adk", "langgraph", "maf"],
      "adapters/functions.py": framework in ["openai_agents", "strands"],
      "adapters/inputs.py": framework in ["adk", "langgraph", "maf"],
      "adapters/litellm_names.py": framework in ["adk", "openai_agents"],
      "cli/sessions": store != "memory",
      "extras/console/commands.py": store != "memory",
      "extras/evals/adding.py": store != "memory" and "console" in extras,
      "extras/evals/capture.py": "console" in extras,
      "extras/evals/feature.py": "console" in extras,
      "extras/evals/saving.py": "console" in extras,
      "sessions/users.py": store != "memory" or "console" in extras,
      "providers/masking.py": "console" in extras or "evals" in extras or "telemetry" in extras,
      "providers/readable.py": "console" in extras or "evals" in extras or "telemetry" in extras,
      "stores/deltas.py": is_shared or store == "memory",
      "stores/durable.py": store != "memory",
      "stores/pool.py": store in ["postgres", "redis"],
      "stores/shared.py": is_shared,
      "stores/sqlite/search.py": "memory" in extras,
      "turns/recordings": replays_steps,
      "turns/replicas": is_shared,
      "web/pages": "chat-page" in extras or "console" in extras,
      "extras": extras,
      "protocols": protocols,
      "protocols/[!_]*.py": replays,
      "protocols/openai": openai,
      "protocols/revisions.py": "responses" in protocols or "ag-ui" in protocols,
      "providers/wires/openai_api.py": "openai" in provider and not agent | default(""),
      "providers/prices.py": "console" in extras or "evals" in extras,
      "providers/bare.py": "evals" in extras or "summaries" in extras or "chat-completions" in protocols,
      "conversations": protocols,
      "conversations/addresses.py": "responses" in protocols or "a2a" in protocols,
      "conversations/cancelling.py": "a2a" in protocols,
      "conversations/chats.py": "chat-completions" in protocols,
      "conversations/deleting.py": "responses" in protocols,
      "conversations/deliveries.py": "a2a" in protocols,
      "conversations/asides.py": "ag-ui" in protocols or "chat-completions" in protocols,
      "conversations/refusals.py": replays,
      "conversations/replays.py": "responses" in protocols,
      "conversations/responses.py": "responses" in protocols,
      "conversations/tasks.py": "a2a" in protocols,
      "conversations/threads.py": "ag-ui" in protocols,
      "conversations/words.py": openai,
      "sessions/erasure.py": "responses" in protocols,
    }.items() if not needed %}
    {{ server }}/{{ path }}
    {% endfor %}
  - __pycache__
  - ".*_cache"
  # An update renders three times: the old version, whose data has `_commit`, in an empty folder;
  # the new one in the project; and the new one in an empty folder. It deletes what the first has
  # and the last lacks, so the last always has the owner's optional files.
  - |-
    {% macro exists(path) %}{{ (_copier_conf.dst_path / path) | string | replace("[", "[[]") | fileglob | join }}{% endmacro %}
    {% set updating = _copier_operation == "update" and "_commit" not in _copier_conf.data %}
    {% set in_project = updating and exists(_copier_conf.answers_file) %}
    {% if in_project or not updating %}
    {% if store | default("memory") not in ["postgres", "redis"] %}/compose.yaml{% endif %}
    {% if "mcp" not in extras | default([]) %}/mcp.json{% endif %}
    {% if "evals" not in extras | default([]) or agent | default("") %}/{{ tests | default("tests") }}/cases{% endif %}
    {% endif %}
    {% if in_project %}
    {% import "template/_parts/owned.jinja" as owned with context %}{{ owned.excluded(exists) }}
    {% elif _copier_operation == "copy" and agent | default("") %}
    {% import "template/_parts/clashes.jinja" as clashes with context %}{{ clashes.refuse() }}
    {% endif %}

# The owner's files: see template/_parts/owned.jinja.
_skip_if_exists:
  - "{% if package ~ '/agent.py' not in _copier_conf.data.get('merge', '') %}/{{ package }}/agent.py{% endif %}"
  - "{% if package ~ '/tools.py' not in _copier_conf.data.get('merge', '') %}/{{ package }}/tools.py{% endif %}"
  - "{% if package ~ '/model.py' not in _copier_conf.data.get('merge', '') %}/{{ package }}/model.py{% endif %}"
  - "{% if package ~ '/main.py' not in _copier_conf.data.get('merge', '') %}/{{ package }}/main.py{% endif %}"
  - "/{{ package }}/tests/conftest.py"
  - /tests/cases/starter.yaml
  - "{% if 'tests/test_agent.py' not in _copier_conf.data.get('merge', '') %}/tests/test_agent.py{% endif %}"
  - "{% if 'AGENTS.md' not in _copier_conf.data.get('merge', '') %}/AGENTS.md{% endif %}"
  - "{% if 'compose.yaml' not in _copier_conf.data.get('merge', '') %}/compose.yaml{% endif %}"
  - "{% if 'mcp.json' not in _copier_conf.data.get('merge', '') %}/mcp.json{% endif %}"

_external_data:
  recorded: "{{ _copier_conf.answers_file }}"

_message_after_copy: |
  Next, in {{ _copier_conf.dst_path }}:
  {% if agent %}
    uv add --requirements {{ package }}/requirements.txt
    uv run python -m {{ module }} serve --demo    a scripted model, with no key

  {{ package }}/README.md has the steps for pip and Poetry, and for the `agent` command.
  Review {{ package }}/main.py and requirements.txt. The rest of that folder is generated.
  {%- else %}
    uv run agent serve --demo    a scripted model, with no key
    uv run agent chat            in a second terminal

  For a real model, copy .env.example to .env. `copier update` needs the project in git.
  {%- endif %}

# This is printed before the questions, when the new answers are not known yet.
_message_before_update: |
  Your own files, such as app/agent.py and mcp.json, stay as they are. If you change an answer:
  - framework: app/agent.py, app/tools.py and app/model.py must become the new framework's starter
    files, with conflicts where you edited them. Stored sessions stay readable, but a new turn on
    one is refused unless AGENT_ON_UNREADABLE_STATE=recover, which goes on from its text.
  - provider: change the model too.
  - store: stored sessions stay in the old store.

_message_after_update: |
  `git status` shows any conflicts as unmerged. Take the steps in the template's CHANGELOG.md,
  then run `uv run pytest{{ " " ~ tests if agent }}` and commit.
  {%- if agent %}
  If {{ package }}/requirements.txt has changed, make your dependencies follow it.
  {%- endif %}

project_name:
  type: str
  help: Project name
  default: "{{ _folder_name }}"
  # `encode` refuses bytes that are not text, before any file is written.
  validator: "{% if not project_name.strip().encode() %}Give the project a name.{% endif %}"

agent:
  type: str
  help: Agents that you have already, as helpdesk.support:graph or billing=helpdesk.billing:build (none gives a starter)
  default: ""
  validator: >-
    {% from "template/_parts/agents.jinja" import problem %}{{ problem(agent) }}

package:
  type: str
  help: Folder of the Python package that holds the server, such as src/helpdesk/serving
  default: app
  validator: >-
    {% from "template/_parts/agents.jinja" import is_dotted %}
    {% set name = package | regex_replace("^([\\w-][\\w.-]*/)*src/", "") %}
    {% if "." in name or not is_dotted(name | replace("/", ".")) or name.split("/")[0] in ["src", "tests"] %}
    Give a folder in this project, with / between names that Python can import, such as src/helpdesk/serving.
    {% endif %}

module:
  when: false
  default: '{{ package | regex_replace("^(.*/)?src/", "") | replace("/", ".") }}'

import_root:
  when: false
  default: '{{ package[:-(module | length)] | trim("/") or "." }}'

tests:
  when: false
  default: '{{ package ~ "/tests" if agent else "tests" }}'

framework:
  type: str
  help: Agent framework
  default: strands
  choices:
    Strands: strands
    OpenAI Agents: openai-agents
    Google ADK: adk
    LangGraph: langgraph
    AutoGen: autogen
    Microsoft Agent Framework: maf

provider:
  type: str
  help: Model provider
  default: openai
  choices:
    OpenAI, or any compatible endpoint: openai
    Azure OpenAI: azure-openai
    Anthropic: anthropic
    Amazon Bedrock: bedrock
    Google Gemini:
      value: gemini
      validator: >-
        {% if framework == "autogen" %}AutoGen drops the thought signatures that Gemini needs with
        tool calls{% endif %}

model:
  type: str
  help: Model, or on Azure the deployment's name (AGENT_MODEL overrides it)
  default: >-
    {{ {"openai": "gpt-5.4-mini", "azure-openai": "gpt-5.4-mini", "anthropic": "claude-sonnet-4-6",
    "bedrock": "global.anthropic.claude-sonnet-4-6", "gemini": "gemini-flash-latest"}[provider] }}
  validator: "{% if not model.strip().encode() %}Name a model.{% endif %}"

store:
  type: str
  help: Where sessions are kept (AgentCore Memory is for one process per session, as on AgentCore Runtime)
  default: sqlite
  choices:
    SQLite, with no set-up: sqlite
    PostgreSQL: postgres
    Redis: redis
    AgentCore Memory, one process per session: agentcore
    Memory, lost on restart: memory

protocols:
  type: str
  help: Protocols beside /invocations
  multiselect: true
  default: []
  choices:
    AG-UI: ag-ui
    OpenAI Responses: responses
    Chat Completions, for Open WebUI, LibreChat and the like: chat-completions
    A2A: a2a

extras:
  type: str
  help: Extras
  multiselect: true
  default: [chat-page, console]
  choices:
    Chat page: chat-page
    Console for staff, with a record of each turn's steps: console
    Word, Excel and PowerPoint files, as text for the model: documents
    Conversations as tests, replayed offline and judged on a model: evals
    Jobs that outlive a deploy, schedules and webhooks:
      value: jobs
      validator: >-
        {% if store in ["memory", "agentcore"] %}another process goes on with a job, so it needs
        a store that processes share: sqlite, postgres or redis{% endif %}
    JWT authentication: jwt
    MCP servers as tools: mcp
    Memory of each user, across sessions: memory
    Summaries of the turns that leave the window: summaries
    Prometheus metrics and OpenTelemetry: telemetry
