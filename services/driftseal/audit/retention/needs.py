"""Which windows stay however old they are: for the services, for `accept` and for cases."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import groupby
from typing import NamedTuple

from driftseal.audit.database_crosscheck import TimeSpan
from driftseal.audit.retention.chain import ListedChain, ListedWindow, Revision
from driftseal.contracts.errors import BadEvidence
from driftseal.evaluator.stored_past import find_predecessor
from driftseal.infra.evidence import paths
from driftseal.policy import Policy

_LEARNING_PERIODS = 2  # so that a whole period is there, wherever its first rows came


class Needs(NamedTuple):
    in_use: set[ListedWindow]
    """By the assembler, the evaluator or `accept`."""
    rows: set[ListedWindow]
    """Those, and the ones that a case rests on."""
    documents: set[ListedWindow]
    """Those, and the ones that a replay of them reads."""


def needs_of(chain: ListedChain, case_times: Collection[TimeSpan]) -> Needs:
    """Raises `BadEvidence` if a window that decides it cannot be read."""
    if not chain.windows:
        return Needs(set(), set(), set())
    policies = list(_policies(chain))
    # Until the database has a window's verdicts, a case may still open on it.
    in_use = {window for window in chain.windows if not window.is_judged}
    head = max(chain.windows, key=lambda window: window.revisions[-1].sequence)
    in_use.add(head)  # the next manifest will link to it
    in_use.update(_amendable(chain, policies))
    in_use.update(_learned_from(chain, policies))

    of_cases = {window for times in case_times for window in chain.overlapping(*times)}
    for run in _runs(chain, of_cases):  # a bundle holds an unbroken part of the chain
        of_cases |= _sealed_among(chain, run)

    rows = in_use | of_cases
    documents: set[ListedWindow] = set()
    for run in _runs(chain, rows):
        documents |= _sealed_among(chain, run)  # pooled rows are found by walking the chain back
        for revision in {run[0].revisions[0], run[0].revisions[-1]}:
            pooled, read = _past_of(chain, revision)
            rows.update(pooled)
            documents.update(read)
    rows.update(_with_the_same_file_names(chain, rows))
    return Needs(in_use, rows, documents | rows)


def _policies(chain: ListedChain) -> Iterator[Policy]:
    """Oldest first. One that does not verify is not in force, and `verify` reports it."""
    for version in chain.archive.numbers(paths.policies(chain.monitor)):
        with suppress(BadEvidence):
            yield chain.archive.policy_version(chain.monitor, version).document.policy


def _amendable(chain: ListedChain, policies: list[Policy]) -> list[ListedWindow]:
    """From the first that late rows can amend, as the assembler releases windows in order."""
    closed_until = chain.windows[-1].end
    longest = max(map(_late_limit, policies), default=timedelta())
    for place, window in enumerate(chain.windows):
        age = closed_until - window.end
        if age > longest:
            continue
        digest = chain.manifest(window.revisions[0]).document.policy
        if age <= _late_limit(chain.archive.policy(chain.monitor, digest).document.policy):
            return chain.windows[place:]
    return chain.windows[-1:]


def _late_limit(policy: Policy) -> timedelta:
    _, rules = policy.require_publishable()
    return timedelta(microseconds=rules.late_limit)


def _learned_from(chain: ListedChain, policies: list[Policy]) -> list[ListedWindow]:
    """Only the latest periods, or a monitor that nobody accepts would keep its rows for ever."""
    learning = policies[-1].learning if policies else None
    ends = [window.end for window in chain.windows if window.has_rows]
    if not (learning and ends):
        return []
    length = timedelta(microseconds=_LEARNING_PERIODS * learning.period)
    return [window for window in chain.windows if timedelta() <= ends[-1] - window.end <= length]


def _runs(chain: ListedChain, chosen: set[ListedWindow]) -> list[list[ListedWindow]]:
    """The chosen windows, in groups that follow one another."""
    groups = groupby(chain.windows, chosen.__contains__)
    return [list(run) for is_chosen, run in groups if is_chosen]


def _sealed_among(chain: ListedChain, run: list[ListedWindow]) -> set[ListedWindow]:
    """The run, and other windows that have a revision between its first manifest and its last."""
    last = max(window.revisions[-1].sequence for window in run)
    return chain.with_revisions_between(run[0].revisions[0].sequence, last)


def _past_of(
    chain: ListedChain, revision: Revision
) -> tuple[list[ListedWindow], set[ListedWindow]]:
    """The windows whose rows wait to be judged with this one's, and all that judging it reads."""
    if chain.deletions.is_folded(revision.sequence - 1):
        return [], set()
    predecessor = find_predecessor(chain.archive, chain.manifest(revision).document)
    if predecessor is None:
        return [], set()
    pools = [result.pool.since for result in predecessor.carried.values() if result.pool]
    pooled = chain.overlapping(min(pools), revision.start) if pools else []
    earlier = chain.overlapping(min([predecessor.window.start, *pools]), revision.start)
    first = earlier[0].revisions[0].sequence if earlier else revision.sequence
    return pooled, chain.with_revisions_between(first, revision.sequence)


def _with_the_same_file_names(chain: ListedChain, kept: set[ListedWindow]) -> list[ListedWindow]:
    """A file's name gives its window's start only to the second."""
    seconds = {_second_of(window) for window in kept}
    return [window for window in chain.windows if _second_of(window) in seconds]


def _second_of(window: ListedWindow) -> datetime:
    return window.start.replace(microsecond=0)
