_min_copier_version: "9.19"
_subdirectory: template

# `copier update` applies this list to the old version too, where a newer question has no
# answer: hence each `default`.
_exclude:
  - __pycache__
  - ".*_cache"
  - /_parts
  - /_starters
  - /app/server/adapters/*/
  - "!/app/server/adapters/{{ framework | replace('-', '_') }}/"
  - /app/server/stores/*/
  - "!/app/server/stores/{{ store | default('memory') }}/"
  - "{% if store | default('memory') == 'memory' %}/app/server/cli/sessions{% endif %}"
  - "{% if store | default('memory') not in ['postgres', 'redis'] %}/app/server/stores/pool.py{% endif %}"
  - "{% if store | default('memory') == 'memory' %}/app/server/stores/durable.py{% endif %}"
  - "{% if store | default('memory') in ['memory', 'agentcore'] %}/app/server/stores/shared.py{% endif %}"
  - "{% if store | default('memory') in ['memory', 'agentcore'] %}/app/server/turns/replicas{% endif %}"
  - "{% if store | default('memory') == 'agentcore' or store | default('memory') == 'memory' and protocols | default([]) in [[], ['a2a']] %}/app/server/stores/deltas.py{% endif %}"
  - "{% if not protocols | default([]) %}/app/server/protocols{% endif %}"
  - "{% if 'ag-ui' not in protocols | default([]) %}/app/server/protocols/ag_ui{% endif %}"
  - "{% if 'responses' not in protocols | default([]) %}/app/server/protocols/responses{% endif %}"
  - "{% if 'chat-completions' not in protocols | default([]) %}/app/server/protocols/chat_completions{% endif %}"
  - "{% if 'a2a' not in protocols | default([]) %}/app/server/protocols/a2a{% endif %}"
  - "{% if not protocols | default([]) | select('in', ['responses', 'chat-completions']) | list %}/app/server/protocols/openai{% endif %}"
  - "{% if not protocols | default([]) | select('in', ['responses', 'ag-ui']) | list %}/app/server/protocols/revisions.py{% endif %}"
  - "{% if protocols | default([]) == ['a2a'] %}/app/server/protocols/[!_]*.py{% endif %}"
  - "{% if not protocols | default([]) %}/app/server/conversations{% endif %}"
  - "{% if 'ag-ui' not in protocols | default([]) %}/app/server/conversations/threads.py{% endif %}"
  - "{% if 'chat-completions' not in protocols | default([]) %}/app/server/conversations/chats.py{% endif %}"
  - "{% if not protocols | default([]) | select('in', ['responses', 'chat-completions']) | list %}/app/server/conversations/words.py{% endif %}"
  - "{% if not protocols | default([]) | select('in', ['responses', 'a2a']) | list %}/app/server/conversations/addresses.py{% endif %}"
  - "{% if protocols | default([]) == ['a2a'] %}/app/server/conversations/refusals.py{% endif %}"
  - "{% if protocols | default([]) == ['a2a'] %}/app/server/conversations/rewinding.py{% endif %}"
  - |-
    {% if 'a2a' not in protocols | default([]) %}
    /app/server/conversations/cancelling.py
    /app/server/conversations/deliveries.py
    /app/server/conversations/tasks.py
    {% endif %}
    {% if 'responses' not in protocols | default([]) %}
    /app/server/conversations/deleting.py
    /app/server/conversations/replays.py
    /app/server/conversations/responses.py
    /app/server/sessions/erasure.py
    {% endif %}
  - "{% if not extras | default([]) %}/app/server/extras{% endif %}"
  - "{% if 'chat-page' not in extras | default([]) %}/app/server/extras/chat_page{% endif %}"
  - "{% if 'documents' not in extras | default([]) %}/app/server/extras/documents{% endif %}"
  - "{% if 'jwt' not in extras | default([]) %}/app/server/extras/jwt{% endif %}"
  - "{% if 'mcp' not in extras | default([]) %}/app/server/extras/mcp{% endif %}"
  - /app/server/extras/memory/bridges/[!_]*.py
  - "!/app/server/extras/memory/bridges/{{ framework | replace('-', '_') }}.py"
  - "{% if 'memory' not in extras | default([]) %}/app/server/extras/memory{% endif %}"
  - "{% if 'summaries' not in extras | default([]) %}/app/server/extras/summaries{% endif %}"
  - "{% if 'telemetry' not in extras | default([]) %}/app/server/extras/telemetry{% endif %}"
  - "{% if 'summaries' not in extras | default([]) and 'chat-completions' not in protocols | default([]) %}/app/server/providers/bare.py{% endif %}"
  - /app/server/providers/wires/[!_]*.py
  - "!/app/server/providers/wires/{{ provider | default('openai') | replace('-', '_') }}*.py"
  - "{% if provider | default('openai') == 'azure-openai' %}!/app/server/providers/wires/openai*.py{% endif %}"
  - "{% if provider | default('openai') == 'bedrock' %}!/app/server/providers/wires/anthropic.py{% endif %}"
  - /app/demo/wires/[!_]*.py
  - "!/app/demo/wires/{{ provider | default('openai') | replace('-', '_') }}*.py"
  - "{% if provider | default('openai') == 'azure-openai' %}!/app/demo/wires/openai*.py{% endif %}"
  - "{% if provider | default('openai') == 'bedrock' %}!/app/demo/wires/anthropic.py{% endif %}"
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
    {% endif %}
    {% if in_project %}
    {% import "template/_parts/owned.jinja" as owned with context %}{{ owned.excluded(exists) }}
    {% endif %}

# The owner's files: see template/_parts/owned.jinja.
_skip_if_exists:
  - "{% if 'app/agent.py' not in _copier_conf.data.get('merge', '') %}/app/agent.py{% endif %}"
  - "{% if 'app/tools.py' not in _copier_conf.data.get('merge', '') %}/app/tools.py{% endif %}"
  - "{% if 'app/model.py' not in _copier_conf.data.get('merge', '') %}/app/model.py{% endif %}"
  - "{% if 'app/main.py' not in _copier_conf.data.get('merge', '') %}/app/main.py{% endif %}"
  - "{% if 'tests/test_agent.py' not in _copier_conf.data.get('merge', '') %}/tests/test_agent.py{% endif %}"
  - "{% if 'AGENTS.md' not in _copier_conf.data.get('merge', '') %}/AGENTS.md{% endif %}"
  - "{% if 'compose.yaml' not in _copier_conf.data.get('merge', '') %}/compose.yaml{% endif %}"
  - "{% if 'mcp.json' not in _copier_conf.data.get('merge', '') %}/mcp.json{% endif %}"

_external_data:
  recorded: "{{ _copier_conf.answers_file }}"

_message_after_copy: |
  Next, in {{ _copier_conf.dst_path }}:

    uv run agent serve --demo    a scripted model, with no key
    uv run agent chat            in a second terminal

  For a real model, copy .env.example to .env. `copier update` needs the project in git.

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
  then run `uv run pytest` and commit.

project_name:
  type: str
  help: Project name
  default: "{{ _folder_name }}"
  # `encode` refuses bytes that are not text, before any file is written.
  validator: "{% if not project_name.strip().encode() %}Give the project a name.{% endif %}"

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
  default: [chat-page]
  choices:
    Chat page: chat-page
    Word, Excel and PowerPoint files, as text for the model: documents
    JWT authentication: jwt
    MCP servers as tools: mcp
    Memory of each user, across sessions: memory
    Summaries of the turns that leave the window: summaries
    Prometheus metrics and OpenTelemetry: telemetry
