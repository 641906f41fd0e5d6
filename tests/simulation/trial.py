"""One seed: a history, run without faults and with them, and judged by the model."""

from collections import Counter
from unittest.mock import patch

from driftseal.assembler.decode import decode
from tests.simulation.history import History
from tests.simulation.losses import (
    check_bounds,
    check_charged_once,
    check_harmless_delays,
    check_rejections_charged,
)
from tests.simulation.model import Outcome, check_chain, check_counts
from tests.simulation.proofs import check_proofs
from tests.simulation.stage import Stage


def trial(seed):
    decoded = {}

    def decode_once(run, *arguments):
        """Decoding is pure, and is most of the cost of reading a record again."""
        key = run.offsets[0][0], run.offsets[-1][-1], run.deleted
        if key not in decoded:
            decoded[key] = decode(run, *arguments)
        return decoded[key]

    with patch("driftseal.assembler.worker.decode", decode_once):
        return judge(History(seed), seed)


def judge(history, seed):
    retention = seed % 3 == 0
    rough = Outcome(Stage(history).run_roughly(seed, retention))
    check_chain(history, rough)
    seen = Counter()
    if not rough.stage.deleted:
        check_counts(history, rough)
        check_charged_once(history, rough)
        check_rejections_charged(history, rough)
        seen += check_harmless_delays(history, rough)
        seen["bounds_judged"] = check_bounds(history, rough)
        calm = Outcome(Stage(history).run_calmly())
        assert unchained(rough) == unchained(calm), "a restart changed a window"
    seen += Counter(
        records=len(history.records),
        batched_rows=rough.stage.batched_rows,
        crashes=rough.stage.crashes,
        deleted_records=len(rough.stage.deleted),
        lost_rows_judged=check_proofs(history, rough),
        manifests=len(rough.chain),
    )
    seen.update(manifest["attestation"]["completeness"] for manifest in rough.newest.values())
    return seen


def unchained(outcome):
    """Without the digests, which cover Parquet bytes that vary with where checkpoints fell."""
    return [manifest | {"previous": None} for manifest in outcome.chain]
