# Written by Copier. To change an answer, run `copier update`.
_src_path: copier-agent-server
agent: ''
extras:
- jobs
- memory
- telemetry
framework: langgraph
model: claude-sonnet-4-6
package: app
project_name: My Agent
protocols:
- ag-ui
- responses
provider: anthropic
store: postgres
