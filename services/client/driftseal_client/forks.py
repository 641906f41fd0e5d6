"""A lock that makes a fork wait.

Locks inside libraries (SQLite's, Arrow's, an import's) stay held for ever in a forked child.
A background thread holds `no_fork` while it uses such a library.
"""

import os
import threading

no_fork = threading.RLock()
if hasattr(os, "register_at_fork"):  # Windows has no forks
    os.register_at_fork(
        before=no_fork.acquire,
        after_in_parent=no_fork.release,
        after_in_child=no_fork._at_fork_reinit,  # type: ignore[attr-defined]
    )
