"""Whether a window holds enough of its traffic for a clean result to mean something."""
