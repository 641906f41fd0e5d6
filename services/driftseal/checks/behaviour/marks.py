"""Each series as a value for each response, to follow it over time and to pick examples by."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from driftseal.checks.approval import ModelNotApproved
from driftseal.checks.behaviour.result import (
    BROKEN_JSON,
    THE_REST,
    TOOL,
    QuantityChanged,
    ResponseShareChanged,
)
from driftseal.checks.statement import Statement
from driftseal_client.llm.behaviour import JSON, MODEL, OUTCOME, PREFIX, SAMPLING, TOOLS


def as_categories(responses: pa.Table, series: str) -> pa.ChunkedArray:
    return pc.if_else(_having(responses, series), series, THE_REST)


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
        enclosed = pc.binary_join_element_wise("", responses[TOOLS], "", ",")
        having = pc.match_substring(enclosed, f",{series.removeprefix(TOOL)},")
    elif series == BROKEN_JSON:
        having = pc.equal(responses[JSON], "broken")
    else:
        having = pc.equal(responses[OUTCOME], series)
    return having.fill_null(False)
