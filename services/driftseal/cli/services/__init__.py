"""One file for each name that `serve` takes. Each of its `BUILDERS` makes a service that runs in its own thread."""
