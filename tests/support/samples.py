"""Small simulated traffic, and a policy that fits it."""

from datetime import UTC, datetime

import numpy as np
import pandas as pd

from driftseal.contracts.avro import ENVELOPE
from driftseal.contracts.time import SECOND, to_instant
from driftseal.rows.packing import pack, unpack

MONITOR = "fraud/checkout"
HOUR = 3_600 * SECOND
START = to_instant(datetime(2026, 3, 1, tzinfo=UTC))


def payments(rows, seed=0, shift=0.0, hour=None):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "amount": random.normal(shift, 1, rows),
            "region": random.choice(["eu", "us"], rows),
            "decision": random.choice(["approve", "deny"], rows, p=[0.8, 0.2]),
        }
    )
    if hour is not None:
        frame["at"] = pd.to_datetime(
            START + hour * HOUR + np.arange(rows) * (HOUR // rows), unit="us", utc=True
        )
    return frame


def window_rules(**changes):
    return {
        "length": "1h",
        "clock": "event",
        "grace": "0s",
        "producer_timeout": "2m",
        "late_limit": "1d",
        "maximum_revisions": 3,
        "maximum_future": "5m",
        "overdue_after": "5m",
    } | changes


def policy(window=None, **changes):
    return {
        "monitor": MONITOR,
        "columns": {"output": "decision", "time": "at"},
        "window": window_rules(**(window or {})),
        "coverage": {
            "minimum_row_share": 0.99,
            "minimum_producer_share": 0.9,
            "minimum_segmented_share": 0.0,
            "accept_unattested": True,
        },
        "input": {
            "policy_version": "1",
            "numeric_features": ["amount"],
            "categorical_features": ["region"],
            "categories": {"region": ["eu", "us", "__MISSING__"]},
            "minimum_reference_rows": 50,
            "minimum_live_rows": 20,
            "numeric_ks_alpha": 0.0001,
            "categorical_js_threshold": 0.3,
            "maximum_missing_rate_delta": 0.1,
        },
        "output": {
            "policy_version": "1",
            "labels": ["approve", "deny", "abstain", "error"],
            "minimum_reference_count": 50,
            "minimum_live_count": 20,
            "maximum_js_distance": 0.3,
        },
    } | changes


def envelope(id, event_time=START, **fields):
    """As any other client would write one."""
    return ENVELOPE.encode({"id": str(id), "monitor": MONITOR, "event_time": event_time} | fields)


def from_envelopes(batch, keep):
    """The rows that one window would keep of a decoded batch."""
    return unpack(pack(batch, [(keep, np.arange(len(batch)))]), keep)
