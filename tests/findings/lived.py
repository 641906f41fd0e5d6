"""Simulated days of a monitor's life, sent through the services: drift, a break and a gap."""

import numpy as np
import pandas as pd

from driftseal import fit
from driftseal.monitors.differences import as_json
from tests.support.samples import HOUR, START, window_rules

SHOP = "shop/checkout"
JAPANESE = "配送先の都道府県"
LONG = "average_basket_value_over_the_last_thirty_days_in_the_customers_own_currency"
ROWS = 150  # in an hour


def orders(hours, columns=0):
    """Ordinary traffic, with that many more columns of numbers."""
    random = np.random.default_rng(hours.stop)
    rows = ROWS * len(hours)
    amount = random.normal(100, 20, rows)
    frame = pd.DataFrame(
        {
            "amount": amount,
            LONG: random.lognormal(3, 0.5, rows),
            "items": random.integers(1, 5, rows).astype(float),
            JAPANESE: random.choice(["東京都", "大阪府", "北海道"], rows, p=[0.5, 0.3, 0.2]),
            "region": random.choice(["eu", "us"], rows),
            "decision": np.where(amount + random.normal(0, 20, rows) > 125, "deny", "approve"),
            **{f"x{n}": random.normal(0, 1, rows) for n in range(columns)},
        }
    )
    times = START + hours.start * HOUR + np.arange(rows) * (HOUR // ROWS)
    return frame.assign(at=pd.to_datetime(times, unit="us", utc=True))


def live(site, hours=48, columns=0):
    """Returns what was sent, with each row's hour.

    From the middle on, a new model meets larger amounts in Osaka and then everywhere. Three hours
    lack the long feature, one has no traffic, and a second policy comes after three quarters.
    """
    reference = orders(range(-24, 0), columns)
    options = {"output": "decision", "time": "at", "segments": ["region"], "window": "1h"}
    content = as_json(fit(reference, **options).suite.policy)
    content |= {"monitor": SHOP, "window": window_rules()}
    site.publish(reference, content)

    sent = orders(range(hours), columns).assign(hour=np.arange(hours * ROWS) // ROWS)
    is_late = sent.hour >= hours // 2
    sent.loc[is_late & (sent[JAPANESE] == "大阪府"), "amount"] += 20
    sent.loc[is_late, "amount"] += 40 * (sent.hour / hours - 0.5)
    sent.loc[sent.hour.between(hours // 4, hours // 4 + 2), LONG] = np.nan
    sent["model_revision"] = np.where(is_late, "2026-03-b", "2026-02-a")
    sent = sent[sent.hour != hours // 8]
    under_first = sent.hour < 3 * hours // 4
    with site.threads():
        _send(site, sent[under_first], under_first.sum())
        site.publish(reference, content | {"version": 2, "labels": {"team": "risk"}})
        _send(site, sent[~under_first], len(sent))
    return sent


def _send(site, rows, total):
    with site.producer(SHOP) as producer:
        producer.observe_batch(rows.drop(columns="hour"))
    site.settled(SHOP, total)
