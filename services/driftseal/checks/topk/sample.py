"""Reduces each response's top-k log probabilities to the few values that are tested."""

from collections import Counter
from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from driftseal.checks.histogram import Numbers
from driftseal.checks.topk.policy import TopKPolicy
from driftseal.checks.topk.result import Denominators, FewUsablePositions
from driftseal.detectors.topk import FEATURES, STATISTICS, Tolerances, summarise
from driftseal.rows import layout
from driftseal.rows.topk import TOPK_TYPE, unusable_counts

# A mean alone misses a model that is as sure on average, but not at its surest or least sure.
SERIES = tuple(product(STATISTICS, FEATURES))
# Values are rounded, so that no tie is broken by this machine's last bit, or by the server's
# float32 where an extreme saturates.
_DECIMALS = {"mean": 10, "lowest": 6, "highest": 6}


def topk_column(rows: pa.Table) -> pa.Array:
    """All nulls where the table has no such column."""
    if layout.TOPK in rows.schema.names:
        return rows[layout.TOPK].combine_chunks()
    return pa.nulls(len(rows), TOPK_TYPE)


def _offsets(lists: pa.Array) -> NDArray[np.int32]:
    offsets: NDArray[np.int32] = lists.offsets.to_numpy() if len(lists) else np.zeros(1, np.int32)
    return offsets


def _unusable_shares(
    usable: NDArray[np.int64], unusable: dict[str, NDArray[np.int64]]
) -> dict[str, NDArray[np.float64]]:
    """By reason, the share of each response's positions. A response with none is wholly absent."""
    gaps = {why: counts for why, counts in unusable.items() if why != "over_limit"}
    positions = usable + sum(gaps.values())
    shares = {why: counts / np.maximum(positions, 1) for why, counts in gaps.items()}
    shares["absent"][positions == 0] = 1
    return shares


@dataclass(frozen=True)
class ResponseSample:
    """One value a response in each series. Its tokens are correlated, so they are never pooled."""

    values: NDArray[np.float64]  # by series and response; NaN without a usable position
    usable_positions: int
    clamped_positions: int
    unusable: dict[str, int]  # positions, by reason
    unusable_shares: dict[str, NDArray[np.float64]]  # by reason, of each response's positions

    @classmethod
    def of(cls, topk: pa.Array, policy: TopKPolicy) -> Self:
        """`topk` is as `topk_column` gives it."""
        _, responses, declared = topk.flatten()
        positions = responses.values
        logprobs = positions.values.to_numpy(zero_copy_only=False)
        tolerances = Tolerances(
            mass=policy.mass_tolerance,
            positive=policy.positive_tolerance,
            minimum_mass=policy.minimum_mass,
            padding=policy.padding_logprob,
        )
        values, counts = summarise(
            logprobs, _offsets(positions), _offsets(responses), policy.top_k, tolerances
        )
        # The producer declares the positions that it dropped, and more may be found here.
        unusable = {}
        for why, dropped in unusable_counts(declared).items():
            unusable[why] = dropped + counts.get(why, 0)
        rounded = [values[:, at].T.round(_DECIMALS[name]) for at, name in enumerate(STATISTICS)]
        return cls(
            values=np.concatenate(rounded),
            usable_positions=int(counts["usable"].sum()),
            clamped_positions=int(counts["clamped"].sum()),
            unusable={why: int(by_response.sum()) for why, by_response in unusable.items()},
            unusable_shares=_unusable_shares(counts["usable"], unusable),
        )

    @property
    def responses(self) -> int:
        return int(self.values.shape[1])

    @property
    def usable_responses(self) -> int:
        return int(np.isfinite(self.values[0]).sum())

    @property
    def positions(self) -> int:
        return self.usable_positions + sum(self.unusable.values())

    @property
    def response_share(self) -> float:
        return self.usable_responses / max(1, self.responses)

    @property
    def position_share(self) -> float:
        """Positions past the size limit are no gap: the start of their response stands for it."""
        return self.usable_positions / max(1, self.positions - self.unusable["over_limit"])

    def series(self) -> dict[tuple[str, str], Numbers]:
        """By statistic and feature."""
        return {key: Numbers.of(values) for key, values in zip(SERIES, self.values, strict=True)}

    def position_counts(self) -> FewUsablePositions:
        unusable = {why: count for why, count in self.unusable.items() if count}
        return FewUsablePositions(
            usable=self.usable_positions, positions=self.positions, unusable=unusable
        )


def denominators(samples: list[ResponseSample], with_another_binding: int) -> Denominators:
    """Of all the approved bindings together."""
    reasons = samples[0].unusable
    return Denominators(
        responses=sum(each.responses for each in samples),
        usable_responses=sum(each.usable_responses for each in samples),
        responses_with_another_binding=with_another_binding,
        positions=sum(each.positions for each in samples),
        usable_positions=sum(each.usable_positions for each in samples),
        clamped_positions=sum(each.clamped_positions for each in samples),
        unusable_positions={why: sum(each.unusable[why] for each in samples) for why in reasons},
    )


def added_up(parts: list[Denominators]) -> Denominators:
    totals: Counter[str] = Counter()
    unusable: Counter[str] = Counter()
    for part in parts:
        totals.update(part.model_dump(exclude={"unusable_positions"}))
        unusable.update(part.unusable_positions)
    return Denominators(**totals, unusable_positions=dict(unusable))
