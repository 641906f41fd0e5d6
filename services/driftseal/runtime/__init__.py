"""An installation at work: its setup, its services as processes, and what operators ask of it."""
