"""Tests of each dimension on its own, by the ranks of live values among the reference's."""
