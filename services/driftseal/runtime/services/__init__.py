"""One file for each name that `serve` takes. Each of its `BUILDERS` makes a service that runs in its own thread."""

import pkgutil

NAMES = [module.name for module in pkgutil.iter_modules(__path__)]
