"""`extract`: a reference from recorded LLM responses."""

from pathlib import Path

import click

from driftseal.cli.options import (
    EXISTING_FILE,
    json_option,
    parse_pairs,
    require_new,
    target_options,
)
from driftseal.cli.output import print_json, say
from driftseal.contracts.errors import BadInput
from driftseal.monitors.extraction import ExtractedReference, extract_reference


@click.command()
@click.argument("files", nargs=-1, required=True, type=EXISTING_FILE)
@click.option(
    "--request",
    type=EXISTING_FILE,
    help="A JSON request, for the responses that were recorded without theirs.",
)
@click.option(
    "--bind", "pairs", metavar="FIELD=VALUE", multiple=True, help="Such as provider=openai."
)
@target_options("reference.parquet")
@json_option
def extract(
    files: tuple[Path, ...],
    request: Path | None,
    pairs: tuple[str, ...],
    target: Path,
    force: bool,
    as_json: bool,
) -> None:
    """Take behaviour and log probabilities from recorded LLM responses, and leave the text.

    A .jsonl file holds one response a line. Any other file is one response, or the body of one
    stream.
    """
    if target.suffix != ".parquet":
        raise BadInput(f"--to must name a .parquet file, not {target}")
    require_new(target, force)
    binding = parse_pairs(pairs, "--bind", "FIELD=VALUE")
    extracted = extract_reference(files, request, binding, target)
    if not as_json:
        _print_summary(extracted, target)
        return
    summary = {
        "file": str(target),
        "responses": extracted.responses,
        "positions": extracted.positions,
        "binding": extracted.bindings,
        "missing_fields": extracted.missing_fields,
    }
    print_json(summary)


def _print_summary(extracted: ExtractedReference, target: Path) -> None:
    size = f"{extracted.responses:,} responses"
    if extracted.positions:
        size = f"{extracted.positions:,} positions of {size}"
    say(f"Wrote {target}, with {size}.")
    for name, values in extracted.bindings.items():
        if values:
            say(f"  {name}: {' and '.join(values)}")
        elif name in extracted.missing_fields:
            say(f"  {name}: unknown; give it with --bind {name}=VALUE")
    time_option = " --time time" if extracted.has_times else ""
    say(f"Next: driftseal policy init {target}{time_option} --monitor NAME")
