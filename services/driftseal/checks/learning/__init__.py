"""Collects what has no baseline yet, and keeps its windows from being called clean."""
