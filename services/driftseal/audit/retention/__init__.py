"""Retention that runs by itself: what is old, what is still needed, and deleting the rest."""
