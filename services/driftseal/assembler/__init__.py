"""Envelopes in, signed windows out: a pure state machine (`machine/`), and a thin loop around it."""

from driftseal.assembler.service import Assembler

__all__ = ["Assembler"]
