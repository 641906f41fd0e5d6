"""Drift in the model's answers: AID-D-002.001-G002."""
