"""`python -m tests.simulation [HISTORIES] [FIRST_SEED]` prints JSON, and exits 1 on a failure."""

import argparse
import json
import sys
import traceback
from collections import Counter

from tests.simulation.trial import trial

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("histories", type=int, nargs="?", default=10_000)
parser.add_argument("first_seed", type=int, nargs="?", default=0)
options = parser.parse_args()

totals = Counter()
failed = []
for seed in range(options.first_seed, options.first_seed + options.histories):
    try:
        totals.update(trial(seed))
    except Exception as error:
        failed.append(seed)
        line = traceback.extract_tb(error.__traceback__)[-1].line
        print(seed, repr(error)[:200], line, file=sys.stderr, flush=True)
print(json.dumps({"histories": options.histories, **totals, "failed_seeds": failed}))
sys.exit(1 if failed else 0)
