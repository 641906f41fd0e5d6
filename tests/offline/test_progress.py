import io
import sys

import pytest

from driftseal.offline import progress


@pytest.mark.parametrize("terminal", [True, False])
def test_long_work_shows_a_bar_on_a_terminal_only(monkeypatch, terminal):
    screen = type("Screen", (io.StringIO,), {"isatty": lambda _: terminal})()
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setenv("TERM", "xterm")
    assert list(progress.tracked(range(5), "Judging")) == [0, 1, 2, 3, 4]
    assert ("Judging" in screen.getvalue()) == terminal
