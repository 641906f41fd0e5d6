"""Envelopes in, signed windows out: a pure state machine (`machine/`), and a loop around it."""

from driftseal.assembler.service import Assembler

__all__ = ["Assembler"]
