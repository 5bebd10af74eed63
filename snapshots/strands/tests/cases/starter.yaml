# Written by hand. `agent replay --accept` adds what the model is sent, so that a change shows.
# `agent eval` asks the real model, and checks `expect`.
turns:
- prompt: Please save a note that says "buy milk".
  steps:
  - calls:
    - {tool: add_note, arguments: {text: buy milk}}
  - {tool: add_note, result: Saved.}
  - says: I have saved that note.
  output: I have saved that note.
  expect:
    calls: add_note
    never_calls: clear_notes
