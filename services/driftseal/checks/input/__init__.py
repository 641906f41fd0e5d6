"""Drift in the features: AID-D-002.001-G001."""
