"""Where on a case's timeline each model revision first appears."""

from collections.abc import Sequence
from functools import cache
from itertools import pairwise

from sqlalchemy import Connection

from driftseal.checks.result import model_revisions
from driftseal.contracts.errors import BadEvidence, NotFound, Unavailable
from driftseal.infra.database.sealed import read_sealed
from driftseal.infra.evidence import Archive
from driftseal.infra.evidence.documents import Verdict
from driftseal.report.timeline import RevisionMarks


def revision_marks(
    connection: Connection, archive: Archive, monitor: str, sequences: Sequence[int], shown: int
) -> list[str | None]:
    """For each of the windows, the revisions that begin in it.

    Verifying every verdict would be slow, so a stretch is halved only while its ends differ.
    A revision that came and went between the first, the shown and the last window may be missed.
    """

    @cache
    def revisions_at(place: int) -> frozenset[str]:
        try:
            verdict = read_sealed(connection, archive, Verdict, monitor, sequences[place])
        except (BadEvidence, NotFound, Unavailable):  # that window's own page says so
            return frozenset()
        return frozenset(model_revisions(verdict.document.results))

    def between(first: int, last: int) -> list[frozenset[str]]:
        """Of the windows after `first`, up to `last`."""
        if last - first <= 1 or revisions_at(first) == revisions_at(last):
            return [revisions_at(last)] * (last - first)
        middle = (first + last) // 2
        return between(first, middle) + between(middle, last)

    if shown not in sequences:
        return [None] * len(sequences)
    anchors = [0, sequences.index(shown), len(sequences) - 1]
    later = [each for first, last in pairwise(anchors) for each in between(first, last)]
    return list(map(RevisionMarks().of_next, [revisions_at(0), *later]))
