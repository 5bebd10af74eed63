# Written by Copier. To change an answer, run `copier update`.
_src_path: copier-agent-server
agent: helpdesk.support:agent billing=helpdesk.billing:build
extras:
- chat-page
- console
framework: strands
model: gpt-5.4-mini
package: app
project_name: My Agent
protocols: []
provider: openai
store: sqlite
