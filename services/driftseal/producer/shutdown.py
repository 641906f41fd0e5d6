"""Closing producers when SIGTERM ends the process, which by default runs no exit handler.

A producer that ends without closing leaves its windows INCOMPLETE.
"""

import ctypes
import os
import signal
import threading
from collections.abc import Callable
from multiprocessing.util import Finalize
from types import FrameType

_RETRY_SECONDS = 0.05
_AFTER_PRODUCERS = -1  # the priority of an exit handler that runs after theirs


class _Handler:
    def __init__(self, close_all: Callable[[], bool]) -> None:
        self._close_all = close_all
        self._previous = signal.getsignal(signal.SIGTERM)

    def install(self) -> None:
        # The kernel spares a container's first process the default action.
        is_fatal = self._previous == signal.SIG_DFL and os.getpid() != 1
        if is_fatal or (callable(self._previous) and not isinstance(self._previous, _Handler)):
            signal.signal(signal.SIGTERM, self)
        server = getattr(self._previous, "__self__", None)
        if getattr(server, "should_exit", False):  # uvicorn got the signal while it loaded the app
            _put_off_raising()

    def __call__(self, number: int, frame: FrameType | None) -> None:
        if callable(self._previous):
            self._previous(number, frame)
            _put_off_raising()
        elif self._close_all():
            signal.signal(number, signal.SIG_DFL)
            os.kill(os.getpid(), number)
        else:
            threading.Timer(_RETRY_SECONDS, os.kill, [os.getpid(), number]).start()


def _put_off_raising() -> None:
    """uvicorn answers its last requests, restores the default action and raises the signal again.

    Blocked in this thread, that signal waits until the exit handlers have run. One from outside
    still reaches the process, through another thread.
    """
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
    unblock = [signal.SIG_UNBLOCK, [signal.SIGTERM]]
    Finalize(None, signal.pthread_sigmask, unblock, exitpriority=_AFTER_PRODUCERS)


class Termination:
    def __init__(self, close_all: Callable[[], bool]) -> None:
        """`close_all` returns False if the signal interrupted a producer, and must come again."""
        self._close_all = close_all
        self._pending_call = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_void_p)(self._install)

    def watch(self) -> None:
        """Joins whatever handles SIGTERM now. Only the main thread may, so others ask it to."""
        if threading.current_thread() is threading.main_thread():
            self._install()
        else:
            ctypes.pythonapi.Py_AddPendingCall(self._pending_call, None)

    def _install(self, _: object = None) -> int:
        _Handler(self._close_all).install()
        return 0
