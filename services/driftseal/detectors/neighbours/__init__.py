"""Rows that are far from their nearest reference rows, and whether a window holds too many of them."""
