"""Columns of numbers and categories against their reference, for the input and output checks."""
