"""Monitors as code: short files of a person's choices, and the policies that follow from them."""
