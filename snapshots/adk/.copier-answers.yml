# Written by Copier. To change an answer, run `copier update`.
_src_path: copier-agent-server
agent: ''
extras:
- chat-page
- documents
- jobs
- memory
framework: adk
model: gemini-flash-latest
package: app
project_name: My Agent
protocols:
- chat-completions
provider: gemini
store: sqlite
