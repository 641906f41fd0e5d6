"""Drift in top-k log probabilities: AID-D-002.001-G003."""

from driftseal.checks.topk.check import TopKCheck

CHECK = TopKCheck
