"""Each series as a value for each response, to follow it over time and to pick examples by."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from driftseal.checks.approval import ModelNotApproved
from driftseal.checks.behaviour.profile import fact_of
from driftseal.checks.behaviour.result import (
    THE_REST,
    TOOL,
    QuantityChanged,
    ResponseShareChanged,
)
from driftseal.checks.statement import Statement
from driftseal_client.llm.behaviour import (
    BROKEN_JSON,
    JSON,
    MODEL,
    OUTCOME,
    PREFIX,
    SAMPLING,
    TOOLS,
    UNSEEN,
)


def as_categories(responses: pa.Table, series: str) -> pa.ChunkedArray:
    """A response whose record does not show it is missing."""
    is_unseen = _lists(responses[UNSEEN], fact_of(series))
    return pc.if_else(_having(responses, series), series, pc.if_else(is_unseen, None, THE_REST))


def example_scores(responses: pa.Table, statement: Statement) -> NDArray[np.float64]:
    """Highest for the responses that show the finding best, and NaN for those that do not."""
    if isinstance(statement, QuantityChanged):
        values = responses[f"{PREFIX}.{statement.series}"].to_numpy()
        is_answer = _having(responses, "answer").to_numpy()
        values = np.where(is_answer & np.isfinite(values), values, np.nan)
        return values if statement.live > statement.reference else -values
    if isinstance(statement, ResponseShareChanged):
        # No response shows what has become rarer.
        shows = pc.and_(_having(responses, statement.series), statement.live > statement.reference)
    elif isinstance(statement, ModelNotApproved):
        shows = pc.equal(responses[MODEL], statement.model)
    else:
        shows = pc.is_in(responses[SAMPLING], pa.array(dict(statement)["examples"]))
    return np.where(shows.fill_null(False).to_numpy(), 1.0, np.nan)


def _having(responses: pa.Table, series: str) -> pa.ChunkedArray:
    if series.startswith(TOOL):
        return _lists(responses[TOOLS], series.removeprefix(TOOL))
    if series == BROKEN_JSON:
        return pc.equal(responses[JSON], "broken").fill_null(False)
    return pc.equal(responses[OUTCOME], series).fill_null(False)


def _lists(column: pa.ChunkedArray, item: str) -> pa.ChunkedArray:
    enclosed = pc.binary_join_element_wise("", column, "", ",")
    return pc.match_substring(enclosed, f",{item},").fill_null(False)
