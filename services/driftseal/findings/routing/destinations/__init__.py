"""One kind of destination a file."""
