"""Closes producers when SIGTERM ends the process, which by default runs no exit handler.

A producer that ends without closing leaves its windows INCOMPLETE.

Replacing the default action once is not enough. A host such as uvicorn handles SIGTERM itself,
finishes its work, restores the default action and raises the signal again. So:

1. `install` puts a `_Wrapper` around the host's action: its own handler, or the default.
2. The host sets another action, and Python frees the wrapper within that `signal.signal` call.
3. The wrapper's finalizer repeats step 1, before the host's next line runs.
4. SIGTERM reaches `_on_sigterm`, which calls the host's handler, or closes the producers and takes
   the default action.

A host that holds on to the wrapper prevents step 2, until it calls the wrapper or puts it back.
No signal is ever blocked or ignored.
"""

import ctypes
import os
import signal
import threading
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from types import FrameType
from typing import Any

_RETRY_SECONDS = 0.05
_PendingCall = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_void_p)


@dataclass(eq=False)
class _Wrapper:
    """The handler that Python holds in place of the host's action."""

    action: Any
    on_sigterm: Callable[["_Wrapper", FrameType | None], None]

    def __call__(self, _number: int, frame: FrameType | None) -> None:
        self.on_sigterm(self, frame)


class SigtermHook:
    """Calls `close_all` just before SIGTERM's default action, for as long as `is_needed()`.

    `close_all` returns False if the signal interrupted a producer, and must come again.
    """

    def __init__(self, close_all: Callable[[], bool], is_needed: Callable[[], bool]) -> None:
        self._close_all = close_all
        self._is_needed = is_needed
        self._pending_install = _PendingCall(self._install_for_other_thread)

    def install(self) -> None:
        """Wraps the host's present action, unless it is wrapped already. Any thread may call it."""
        if not self._is_needed():
            return
        if threading.current_thread() is not threading.main_thread():
            # Only the main thread may set a handler, so ask it to.
            ctypes.pythonapi.Py_AddPendingCall(self._pending_install, None)
        elif not isinstance(signal.getsignal(signal.SIGTERM), _Wrapper):
            self._set_new_wrapper()

    def uninstall(self) -> None:
        """Puts the host's own action back. Call it in the main thread."""
        handler = signal.getsignal(signal.SIGTERM)
        if isinstance(handler, _Wrapper):
            signal.signal(signal.SIGTERM, handler.action)

    def _install_for_other_thread(self, _argument: object) -> int:
        self.install()
        return 0  # success, to the C API

    def _set_new_wrapper(self) -> None:
        action = _hosts_action()
        # The kernel spares a container's first process the default action.
        is_fatal = action == signal.SIG_DFL and os.getpid() != 1
        if is_fatal or callable(action):
            wrapper = _Wrapper(action, self._on_sigterm)
            when_replaced = weakref.finalize(wrapper, self.install)
            when_replaced.atexit = False
            signal.signal(signal.SIGTERM, wrapper)

    def _on_sigterm(self, wrapper: _Wrapper, frame: FrameType | None) -> None:
        # A wrapper that is not installed was called by a later handler, which chains to the one
        # before it. Such a handler could not have called the default action, so none is taken.
        installed: object = signal.getsignal(signal.SIGTERM)
        if installed is wrapper and wrapper.action == signal.SIG_DFL:
            self._close_and_terminate()
            return
        # The host may be about to restore the default action. A running wrapper would not be freed
        # by that, but a new one is.
        if threading.current_thread() is threading.main_thread():
            self._set_new_wrapper()
        if callable(wrapper.action):
            wrapper.action(signal.SIGTERM.value, frame)

    def _close_and_terminate(self) -> None:
        if self._close_all():
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            _send_sigterm()
        else:
            threading.Timer(_RETRY_SECONDS, _send_sigterm).start()


def _hosts_action() -> Any:
    handler = signal.getsignal(signal.SIGTERM)
    return handler.action if isinstance(handler, _Wrapper) else handler


def _send_sigterm() -> None:
    os.kill(os.getpid(), signal.SIGTERM)
