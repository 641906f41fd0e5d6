"""Array maths, one method a file."""
