"""Drift in embeddings as a population: several tests, each with its own share of one alpha."""
