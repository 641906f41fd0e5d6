"""Threads for each size of window, so that no window waits behind a much larger one."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import nullcontext

from driftseal.evaluator.backlog import Size, WindowRun
from driftseal.evaluator.judge import Judge
from driftseal.evaluator.turns import Turns
from driftseal.evaluator.watch import Watch

Records = Future[list[bytes]]

# Small windows mostly wait on the store. Memory limits the others.
_THREADS: dict[Size, int] = {"small": 32, "medium": 3, "large": 1}


class Lanes:
    def __init__(self, judge: Judge, turns: Turns, watch: Watch) -> None:
        self._judge = judge
        self._turns = turns
        self._watch = watch
        self._pools = {size: ThreadPoolExecutor(_THREADS[size], "evaluation") for size in _THREADS}
        self._started: dict[Records, WindowRun] = {}
        self._suspects: deque[WindowRun] = deque()  # each waits to be judged alone
        self._is_alone = False

    @property
    def is_idle(self) -> bool:
        return not self._started

    @property
    def is_open(self) -> bool:
        """Whether runs may start."""
        return not self._suspects and not self._is_alone

    @property
    def has_room(self) -> bool:
        """Whether threads for small windows could soon be left without work."""
        small_runs = sum(run.size == "small" for run in self._started.values())
        return small_runs < 2 * _THREADS["small"]

    def start(self, run: WindowRun) -> None:
        records = self._pools[run.size].submit(self._records, run, self._is_alone)
        self._started[records] = run

    def start_alone(self, run: WindowRun) -> None:
        """Once all other runs have ended."""
        self._suspects.append(run)

    def ended(self, seconds: float) -> Iterator[tuple[WindowRun, Records]]:
        """Waits so long for all runs to end, and gives those that have."""
        if self._suspects and self.is_idle:
            self._is_alone = True
            self.start(self._suspects.popleft())
        self._turns.end_if_long()
        for records in wait(self._started, seconds).done:
            self._is_alone = False
            yield self._started.pop(records), records

    def wind_down(self) -> None:
        """Gives up the runs that have not begun, and those of large windows."""
        self._suspects.clear()
        for records, run in list(self._started.items()):
            if records.cancel() or (run.size == "large" and not records.done()):
                del self._started[records]

    def _records(self, run: WindowRun, is_alone: bool) -> list[bytes]:
        turn = nullcontext() if run.size == "large" else self._turns.taking()
        with turn, self._watch.working():
            return self._judge.records([entry.manifest for entry in run.entries], is_alone)

    def close(self) -> None:
        """Waits for the runs that have begun."""
        for pool in self._pools.values():
            pool.shutdown(wait=False, cancel_futures=True)
        for pool in self._pools.values():
            pool.shutdown()
