"""A check's features in every row of a window that is too large to hold at once."""

from collections import Counter
from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa

from driftseal.checks.check import FeatureColumns
from driftseal.rows.coded import CodedRows
from driftseal.rows.column import Column, Floats
from driftseal.rows.parted import PartedRows
from driftseal.rows.tally import TextTally
from driftseal.rows.vocabulary import Distinct

MOST_ROWS = 25_000_000  # the tests of a number hold up to three copies of its column


class FeaturesInParts:
    def __init__(
        self,
        rows: PartedRows,
        columns: Callable[[pa.Table], FeatureColumns],
        source: Callable[[str], str],
    ) -> None:
        """`columns` finds a table's features, and `source` names the column behind a number."""
        self._rows = rows
        self._columns = columns
        self._source = source
        self._texts = TextTally()
        self.names: set[str] = set()  # of the features that the parts have shown

    def parts(self) -> Iterator[tuple[FeatureColumns, CodedRows]]:
        """To be read once, before any `column`. Raises `TooManyValues`."""
        for table in self._rows.tables():
            columns = self._columns(table)
            for name, column in columns.items():
                if column.type == pa.string():
                    self._texts.add(name, column)
            self.names.update(columns)
            yield columns, CodedRows(table)

    def column(self, name: str) -> Column:
        """All of a feature's values. It does not tell which row has which."""
        if name in self._texts.counts:
            return _CountedTexts(self._texts.counts[name])
        values = np.empty(self._rows.num_rows)
        start = 0
        for table in self._rows.tables([self._source(name)]):
            values[start : start + table.num_rows] = self._columns(table)[name].to_numpy()
            start += table.num_rows
        values.sort()
        return _SortedNumbers(values)


class _SortedNumbers(Column):
    def __init__(self, ordered: Floats) -> None:
        super().__init__(pa.chunked_array([ordered]))
        self.ordered = ordered


class _CountedTexts(Column):
    def __init__(self, counts: Counter[str]) -> None:
        super().__init__(pa.chunked_array([], pa.string()))
        self.distinct = Distinct(list(counts), list(counts.values()), np.zeros(0, np.int32))

    def __len__(self) -> int:
        return sum(self.distinct.counts)
