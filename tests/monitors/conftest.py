import textwrap

import pandas as pd
import pytest

from tests.support.samples import MONITOR, payments


class Repository:
    """A folder of monitor files beside a reference, and the site that they are applied to."""

    def __init__(self, site):
        self.site = site
        self.folder = site.folder / "monitors"
        self.folder.mkdir()
        self.sent = 0
        payments(2_000).to_csv(site.folder / "reference.csv", index=False)

    def write(self, text, name="checkout.toml"):
        (self.folder / name).write_text(textwrap.dedent(text).lstrip())

    def declare(self, more="", monitor=MONITOR, name="checkout.toml"):
        start = f'monitor = "{monitor}"\nreference = "../reference.csv"\noutput = "decision"\n'
        self.write(start + textwrap.dedent(more), name)

    def apply(self, *options):
        outcomes = self.site.json("apply", self.folder, *options)["monitors"]
        return {outcome["monitor"]: outcome for outcome in outcomes}

    def policy(self, monitor=MONITOR):
        return self.site.archive.newest_policy(monitor).document.policy

    def stored(self):
        return sorted((self.site.folder / "home" / "evidence").rglob("*"))

    def send_hours(self, hours, shift=0.0, **columns):
        """Simulated history, and the monitor's status once it is judged."""
        frames = [payments(300, seed=100 + hour, shift=shift, hour=hour) for hour in hours]
        frame = pd.concat(frames).assign(**columns)
        with self.site.producer(MONITOR) as producer:
            producer.observe_batch(frame, time="at", output="decision", wait=True)
        self.sent += len(frame)
        return self.site.settled(MONITOR, self.sent)

    def cases(self):
        return {case["check"]: case for case in self.site.json("cases")}


@pytest.fixture
def repository(site):
    return Repository(site)
