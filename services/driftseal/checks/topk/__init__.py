"""Drift in top-k log probabilities: AID-D-002.001-G003."""
