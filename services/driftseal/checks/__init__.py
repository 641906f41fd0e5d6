"""Baseline + rows -> results. No I/O and no clock, so anyone can replay them.

Each check has a folder. `definition.py` says what a folder must provide.
"""
