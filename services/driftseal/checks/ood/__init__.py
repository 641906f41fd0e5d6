"""Responses that are far from every reference row, and whether chance explains their number."""

from typing import TYPE_CHECKING

from driftseal_client.lazy import on_first_use

if TYPE_CHECKING:
    from driftseal.checks.ood.check import vector_ids as vector_ids

__getattr__ = on_first_use(__name__, {"vector_ids": "check"})
