name: Framework drift

on:
  schedule:
    - cron: "17 5 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  drift:
    runs-on: ubuntu-latest
    timeout-minutes: 60 # for both ends: the lowest versions allowed, and the newest
    strategy:
      fail-fast: false
      matrix:
        framework: [strands, openai-agents, adk, langgraph, autogen, maf]
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # some tests read old releases
      - uses: astral-sh/setup-uv@v7
      - run: uv run agent-server drift ${{ matrix.framework }}
