"""Drift in what an LLM does: its outcomes, tools, tokens and speed, and which model answers."""
