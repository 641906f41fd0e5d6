import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from driftseal.cli.output import json_option, print_json, say
from driftseal.contracts.errors import BadInput

_FILE = click.Path(dir_okay=False, path_type=Path)
_EXISTING = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command("extract")
@click.argument("files", nargs=-1, required=True, type=_EXISTING)
@click.option(
    "--request",
    type=_EXISTING,
    help="A JSON request, for the responses that were recorded without theirs.",
)
@click.option(
    "--bind", "fields", metavar="FIELD=VALUE", multiple=True, help="Such as provider=openai."
)
@click.option(
    "--to",
    "target",
    type=_FILE,
    default="reference.parquet",
    show_default=True,
    help="The file to write.",
)
@click.option("--force", is_flag=True, help="Replace that file.")
@json_option
def command(
    files: tuple[Path, ...],
    request: Path | None,
    fields: tuple[str, ...],
    target: Path,
    force: bool,
    as_json: bool,
) -> None:
    """Take the log probabilities from recorded LLM responses, and leave the text.

    A .jsonl file holds one response a line. Any other file is one response, or the body of one stream.
    """
    import pyarrow.parquet as pq

    from driftseal.checks.topk.binding import seen_bindings
    from driftseal.contracts.binding import BINDING_FIELDS
    from driftseal.producer.llm import declare, read_llm

    if target.suffix != ".parquet":
        raise BadInput(f"--to must name a .parquet file, not {target}")
    if target.exists() and not force:
        raise BadInput(f"{target} exists: name another file with --to, or replace it with --force")
    if malformed := [field for field in fields if "=" not in field]:
        raise BadInput(f"--bind takes FIELD=VALUE, not {malformed[0]!r}")
    binding = declare(dict(field.split("=", 1) for field in fields))
    try:
        settings = request and _parse(request.read_bytes(), str(request))
        table = read_llm(_responses(files), settings, **binding)
        topk = table["logprobs"].combine_chunks()
        if not (positions := len(topk.field("positions").flatten())):
            raise BadInput(f"none of the {len(topk):,} responses has top-k log probabilities")
        pq.write_table(table, target)
    except OSError as error:
        raise BadInput(str(error)) from None

    seen = seen_bindings(topk)
    lacking = [name for name in BINDING_FIELDS if not seen[name]]
    if as_json:
        counts = {"responses": len(topk), "positions": positions}
        print_json({"file": str(target), **counts, "binding": seen, "missing_fields": lacking})
        return
    say(f"Wrote {target}, with {positions:,} positions of {len(topk):,} responses.")
    for name, values in seen.items():
        say(f"  {name}: {' and '.join(values) or f'unknown; give it with --bind {name}=VALUE'}")
    timed = " --time time" if "time" in table.column_names else ""
    say(f"Next: driftseal policy init {target}{timed} --monitor NAME")


def _responses(files: tuple[Path, ...]) -> Iterator[Any]:
    for path in files:
        if path.suffix not in (".jsonl", ".ndjson"):
            yield path.read_bytes()
            continue
        with path.open("rb") as lines:
            yield from (
                _parse(line, f"{path}, line {n},")
                for n, line in enumerate(lines, 1)
                if line.strip()
            )


def _parse(text: bytes, place: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        raise BadInput(f"{place} is not JSON") from None
