"""`driftseal check REFERENCE LIVE [PAGE]`, as Evidently's documentation does it."""

import sys

import pandas as pd
from evidently import Report
from evidently.presets import DataDriftPreset

reference, live, *page = sys.argv[1:]
snapshot = Report([DataDriftPreset()]).run(pd.read_csv(live), pd.read_csv(reference))
print(snapshot.json())
if page:
    snapshot.save_html(page[0])
