"""One spelling for each tool, which some rows name and others give as a digest."""

from collections.abc import Collection, Iterable

import pyarrow as pa

from driftseal.rows.behaviour import respelt_tools
from driftseal_client.llm.behaviour import TOOLS
from driftseal_client.llm.tools import digest_of, is_digest


class ToolNames:
    """The reference's spelling stays, since its calibration and its cases are kept under that."""

    def __init__(self, reference: pa.Table, declared: Iterable[str]) -> None:
        self._spellings = _by_digest({*_called(reference), *declared})

    def respelt(self, responses: pa.Table) -> pa.Table:
        called = _called(responses)
        spellings = _by_digest(called) | self._spellings
        changes = {}
        for tool in called:
            digest = tool if is_digest(tool) else digest_of(tool)
            # Two names may share a digest, and are still two tools.
            if tool != spellings[digest] and digest in (tool, spellings[digest]):
                changes[tool] = spellings[digest]
        return respelt_tools(responses, changes)


def with_names_of(earlier: pa.Table, responses: pa.Table) -> pa.Table:
    """So that a new reference, which may have only digests, keeps the names of the old one."""
    if TOOLS not in responses.column_names:
        return responses
    return respelt_tools(responses, _by_digest(_called(earlier)))


def _called(responses: pa.Table) -> set[str]:
    distinct = responses[TOOLS].drop_null().unique().to_pylist()
    return {tool for tools in distinct for tool in tools.split(",")}


def _by_digest(tools: Collection[str]) -> dict[str, str]:
    """A name where there is one, and else the digest itself."""
    digests = {tool: tool for tool in tools if is_digest(tool)}
    return digests | {digest_of(tool): tool for tool in sorted(tools) if not is_digest(tool)}
