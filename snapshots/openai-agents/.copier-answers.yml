# Written by Copier. To change an answer, run `copier update`.
_src_path: copier-agent-server
agent: ''
extras:
- jobs
- mcp
- memory
- summaries
framework: openai-agents
model: gpt-5.4-mini
package: app
project_name: My Agent
protocols:
- responses
provider: openai
store: redis
