"""A set of responses, as a few values a response."""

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
# So that neither this machine's last bit nor, where an extreme saturates, the server's float32 decides a tie.
_PLACES = {"mean": 10, "lowest": 6, "highest": 6}


def topk_column(rows: pa.Table) -> pa.Array:
    return (
        rows[layout.TOPK].combine_chunks()
        if layout.TOPK in rows.schema.names
        else pa.nulls(len(rows), TOPK_TYPE)
    )


def _shares(
    usable: NDArray[np.int64], unusable: dict[str, NDArray[np.int64]]
) -> dict[str, NDArray[np.float64]]:
    gaps = {why: counts for why, counts in unusable.items() if why != "over_limit"}
    positions = usable + sum(gaps.values())
    shares = {why: counts / np.maximum(positions, 1) for why, counts in gaps.items()}
    shares["absent"][positions == 0] = 1
    return shares


@dataclass(frozen=True)
class ResponseSample:
    """The unit is the response: its tokens are not independent, and pooling them gives false alarms."""

    values: NDArray[
        np.float64
    ]  # by series and response; NaN where a response has no usable position
    usable_positions: int
    clamped_positions: int
    unusable: dict[str, int]  # positions, by reason
    unusable_shares: dict[str, NDArray[np.float64]]  # by reason, of each response's positions

    @classmethod
    def of(cls, topk: pa.Array, policy: TopKPolicy) -> Self:
        _, responses, declared = topk.flatten()
        positions = responses.values
        values, counts = summarise(
            positions.values.to_numpy(zero_copy_only=False),
            positions.offsets.to_numpy() if len(positions) else np.zeros(1, np.int32),
            responses.offsets.to_numpy() if len(responses) else np.zeros(1, np.int32),
            policy.top_k,
            Tolerances(
                policy.mass_tolerance,
                policy.positive_tolerance,
                policy.minimum_mass,
                policy.padding_logprob,
            ),
        )
        by_response = {why: counts.get(why, 0) + n for why, n in unusable_counts(declared).items()}
        unusable = {why: int(n.sum()) for why, n in by_response.items()}
        rounded = [
            values[:, at].T.round(_PLACES[statistic]) for at, statistic in enumerate(STATISTICS)
        ]
        return cls(
            np.concatenate(rounded),
            int(counts["usable"].sum()),
            int(counts["clamped"].sum()),
            unusable,
            _shares(counts["usable"], by_response),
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

    def denominators(self, with_another_binding: int) -> Denominators:
        return Denominators(
            responses=self.responses,
            usable_responses=self.usable_responses,
            responses_with_another_binding=with_another_binding,
            positions=self.positions,
            usable_positions=self.usable_positions,
            clamped_positions=self.clamped_positions,
            unusable_positions=self.unusable,
        )

    def position_counts(self) -> FewUsablePositions:
        unusable = {why: count for why, count in self.unusable.items() if count}
        return FewUsablePositions(
            usable=self.usable_positions, positions=self.positions, unusable=unusable
        )
