"""Every other path, small and large, so that one that is out of line shows. CPU seconds, embedded
and on Kafka.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import driftseal
from driftseal.assembler import Assembler
from driftseal.contracts.binding import BINDING_FIELDS
from driftseal.infra.evidence import paths
from driftseal.rows.topk import TOPK_TYPE
from driftseal.runtime.wiring import signing_as
from tests.benchmarks.traffic import publish_monitors, responses, servers
from tests.support.samples import HOUR, START
from tests.support.site import Site

MONITOR, WINDOWS = "model/0", 10


def logprobs(rows, seed):
    """Responses of 64 positions, at k=5."""
    shares = np.sort(np.random.default_rng(seed).dirichlet(np.ones(6), rows * 64)[:, :5])[:, ::-1]
    positions = pa.ListArray.from_arrays(np.arange(0, shares.size + 1, 5), np.log(shares).ravel())
    cells = pa.ListArray.from_arrays(np.arange(0, len(positions) + 1, 64), positions)
    binding, unusable = (
        pa.repeat(pa.scalar(value, TOPK_TYPE[at].type), rows)
        for at, value in ((0, BINDING), (2, []))
    )
    return pa.table(
        {"lp": pa.StructArray.from_arrays([binding, cells, unusable], fields=list(TOPK_TYPE))}
    )


def embeddings(rows, seed):
    values = np.random.default_rng(seed).normal(size=rows * 384).astype("float32")
    return pa.table({"vector": pa.FixedSizeListArray.from_arrays(values, 384)})


BINDING = [(name, "5" if name == "requested_top_k" else "simulated") for name in BINDING_FIELDS]
KINDS = {
    "table": (responses, {"output": "label"}, (100, 20_000)),
    "top-k": (logprobs, {"logprobs": "lp"}, (100, 2_000)),
    "embedding": (embeddings, {"embedding": "vector"}, (100, 2_000)),
}


@contextmanager
def timed(figures, name, each=1):
    """This process and the commands that it runs."""
    before = time.process_time() + sum(os.times()[2:4])
    yield
    figures[name] = float(f"{(time.process_time() + sum(os.times()[2:4]) - before) / each:.3g}")


def command(site, *arguments):
    assert site.spawn(*arguments, stdout=subprocess.DEVNULL).wait() == 0, arguments


def measure(site, make, columns, window_rows):
    figures = {}
    reference, rows = make(max(1_000, 5 * window_rows), 0), make(WINDOWS * window_rows, 1)
    history = rows.append_column(
        "at", pa.array(START + np.arange(len(rows)) * (HOUR // window_rows))
    )
    publish_monitors(site, [MONITOR], reference, **columns)
    with timed(figures, "fit"):
        baseline = driftseal.fit(reference, **columns)
    baseline.check(rows[:window_rows])
    with timed(figures, "check a window", WINDOWS):
        for start in range(0, len(rows), window_rows):
            baseline.check(rows.slice(start, window_rows))
    with timed(figures, "send a window", WINDOWS), site.producer(MONITOR) as producer:
        producer.observe_batch(history, time="at")
        producer.flush(None)
    assembler = Assembler(*signing_as("assembler", site.settings))
    with closing(assembler), timed(figures, "assemble a window", WINDOWS):
        while not site.archive.store.read(paths.manifest(MONITOR, WINDOWS - 1)):
            assembler.turn()
    with site.threads():
        site.settled(MONITOR, len(rows))
    pq.write_table(history, site.folder / "history.parquet")
    options = [word for role, name in columns.items() for word in (f"--{role}", name)]
    for name, *arguments in (
        ["verify"],
        ["replay"],
        ["backtest", "history.parquet", "--time", "at", "--window", "1h", *options],
    ):
        with timed(figures, f"{name} command"):
            command(site, name, *arguments)
    return figures


def first_run(folder):
    """Wall seconds for the demo with nothing compiled yet, and again."""
    site, figures = Site(folder), {}
    site.environment["NUMBA_CACHE_DIR"] = str(Path(folder, "compiled"))
    for name in ("first run", "later runs"):
        started = time.monotonic()
        command(site, "demo", "--exit")
        figures[name] = round(time.monotonic() - started, 1)
    return figures


def embedded_site(folder):
    return Site(tempfile.mkdtemp(dir=folder)).set_up(1)


def main(*kinds):
    chosen = {kind: KINDS[kind] for kind in kinds or KINDS}
    with tempfile.TemporaryDirectory() as folder:
        figures = {
            f"{kind}, {size:,} rows a window": measure(embedded_site(folder), make, columns, size)
            for kind, (make, columns, sizes) in chosen.items()
            for size in sizes
        }
        with servers() as new_site:
            for kind, (make, columns, (_, size)) in chosen.items():
                figures[f"{kind}, {size:,} rows a window, on Kafka"] = measure(
                    new_site(), make, columns, size
                )
        return figures if kinds else figures | {"demo": first_run(tempfile.mkdtemp(dir=folder))}


if __name__ == "__main__":
    print(json.dumps(main(*sys.argv[1:])))
