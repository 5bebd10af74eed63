# Written by Copier. To change an answer, run `copier update`.
_src_path: copier-agent-server
agent: ''
extras:
- chat-page
- console
- jobs
- jwt
- mcp
- memory
- telemetry
framework: maf
model: gpt-5.4-mini
package: app
project_name: My Agent
protocols:
- a2a
provider: azure-openai
store: sqlite
