"""From a call of `observe` to a numbered delivery, whatever carries it."""
