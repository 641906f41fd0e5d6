"""Each kind of destination has a file here, and is listed in `rules.AnyDestination`."""
