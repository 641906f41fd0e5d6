"""A JSON array as a table with a row for each element, on Postgres and SQLite."""

from typing import Any

from sqlalchemy import JSON, ColumnElement, TableValuedAlias, column
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement


class _Elements(FunctionElement[Any]):
    name = "elements"
    inherit_cache = True


@compiles(_Elements)
def _compile(element: _Elements, compiler: SQLCompiler, **options: Any) -> str:
    function = "json_each" if compiler.dialect.name == "sqlite" else "jsonb_array_elements"
    return f"{function}({compiler.process(element.clauses, **options)})"


def elements(array: ColumnElement[Any]) -> TableValuedAlias:
    """Its one column is `value`."""
    return _Elements(array).table_valued(column("value", JSON), joins_implicitly=True)
