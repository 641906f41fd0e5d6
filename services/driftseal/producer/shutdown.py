"""Closes producers when SIGTERM ends the process, which by default runs no exit handler.

A producer that ends without closing leaves its windows INCOMPLETE.

A host that handles SIGTERM itself often ends as uvicorn does: it finishes its work, restores the
default action and raises the signal again. Python has no hook for a change of handler, but it
releases the old handler within `signal.signal`. So a finalizer on our handler wraps whatever
replaces it, before the host's next line runs. No signal is ever blocked or ignored.
"""

import ctypes
import os
import signal
import threading
import weakref
from collections.abc import Callable
from types import FrameType
from typing import Any

_RETRY_SECONDS = 0.05


class _SigtermHandler:
    """Stands in for the host's action: its own handler, or the default."""

    def __init__(self, hook: "SigtermHook", action: Any) -> None:
        self._hook = hook
        self.action = action

    def __call__(self, number: int, frame: FrameType | None) -> None:
        if callable(self.action):
            installed: object = signal.getsignal(number)
            if installed is self:
                # A running handler is not released when it is replaced, but a fresh one is.
                self._hook.wrap(self.action)
            self.action(number, frame)
        elif self._hook.close_all():
            signal.signal(number, signal.SIG_DFL)
            os.kill(os.getpid(), number)
        else:
            threading.Timer(_RETRY_SECONDS, os.kill, [os.getpid(), number]).start()


class SigtermHook:
    """Calls `close_all` just before SIGTERM's default action, for as long as `is_needed()`.

    `close_all` returns False if the signal interrupted a producer, and must come again.
    """

    def __init__(self, close_all: Callable[[], bool], is_needed: Callable[[], bool]) -> None:
        self.close_all = close_all
        self._is_needed = is_needed
        self._pending_call = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_void_p)(self._install_now)

    def install(self) -> None:
        """Only the main thread may set a handler, so any other thread asks it to."""
        if not self._is_needed():
            return
        if threading.current_thread() is threading.main_thread():
            self._install_now()
        else:
            ctypes.pythonapi.Py_AddPendingCall(self._pending_call, None)

    def uninstall(self) -> None:
        """Puts the host's own action back. Call it in the main thread."""
        handler = signal.getsignal(signal.SIGTERM)
        if isinstance(handler, _SigtermHandler):
            signal.signal(signal.SIGTERM, handler.action)

    def wrap(self, action: Any) -> None:
        handler = _SigtermHandler(self, action)
        when_replaced = weakref.finalize(handler, self.install)
        when_replaced.atexit = False
        signal.signal(signal.SIGTERM, handler)

    def _install_now(self, _: object = None) -> int:
        """Has the signature of a C pending call, for which 0 means success."""
        action = signal.getsignal(signal.SIGTERM)
        # The kernel spares a container's first process the default action.
        is_fatal = action == signal.SIG_DFL and os.getpid() != 1
        is_hosts_handler = callable(action) and not isinstance(action, _SigtermHandler)
        if is_fatal or is_hosts_handler:
            self.wrap(action)
        return 0
