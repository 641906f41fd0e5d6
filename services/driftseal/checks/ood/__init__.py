"""Responses that are far from every reference row, and whether chance explains their number."""

from driftseal.checks.vectors.ids import vector_ids as vector_ids
