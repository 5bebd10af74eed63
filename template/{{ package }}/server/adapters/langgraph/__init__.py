"""LangGraph, and the agents that LangChain builds on it."""
