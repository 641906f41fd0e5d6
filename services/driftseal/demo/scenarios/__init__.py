"""One monitor a file, each with `play(stage)`."""
