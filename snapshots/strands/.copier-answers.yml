# Written by Copier. To change an answer, run `copier update`.
_src_path: copier-agent-server
agent: ''
extras:
- console
- evals
- jwt
- memory
framework: strands
model: global.anthropic.claude-sonnet-4-6
package: app
project_name: My Agent
protocols:
- ag-ui
provider: bedrock
store: agentcore
