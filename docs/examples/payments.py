"""Writes the manual's sample files, which hold simulated payments, into the current folder.

history.csv     30 hours. After 24, the iOS app in Europe starts to send its amounts in cents.
reference.csv   the first 12 hours, before that bug
live.csv        the last hour, with the bug
"""

import csv
import random
from datetime import UTC, datetime, timedelta
from pathlib import Path

START = datetime(2026, 3, 1, tzinfo=UTC)


def one_hour(hour: int, has_bug: bool = False) -> list[dict[str, object]]:
    chance = random.Random(hour)
    rows = []
    for second in range(0, 3600, 6):
        time = START + timedelta(hours=hour, seconds=second)
        app = chance.choice(["android", "ios", "web"])
        region = chance.choice(["eu", "us"])
        amount = chance.lognormvariate(3, 0.5)
        if has_bug and app == "ios" and region == "eu":
            amount *= 100
        features = {"app": app, "region": region, "amount": round(amount, 2)}
        decision = "review" if amount > 40 else "approve"
        rows.append({"time": time.isoformat(), **features, "decision": decision})
    return rows


def write(name: str, hours: list[list[dict[str, object]]]) -> None:
    with Path(name).open("w", newline="") as file:
        writer = csv.DictWriter(file, list(hours[0][0]), lineterminator="\n")
        writer.writeheader()
        for rows in hours:
            writer.writerows(rows)


if __name__ == "__main__":
    history = [one_hour(hour, has_bug=hour >= 24) for hour in range(30)]
    write("history.csv", history)
    write("reference.csv", history[:12])
    write("live.csv", history[-1:])
