"""What langgraph.json names. Aegra reads that file too."""

from agent import build_agent

graph = build_agent()
