"""Sudden changes: each window against the monitor's own recent windows."""
