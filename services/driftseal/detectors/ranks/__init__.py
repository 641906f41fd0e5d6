"""Tests of each dimension on its own, by the ranks of its live values among the reference's."""
