"""Rows that are far from their nearest reference rows, and whether a window has too many."""
