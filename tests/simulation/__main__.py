"""`python -m tests.simulation [HISTORIES] [FIRST_SEED]` prints one JSON object, and exits 1 if a history fails."""

import json
import sys
import traceback
from collections import Counter

from tests.simulation.trial import trial

count, first = [*map(int, sys.argv[1:]), *(10_000, 0)[len(sys.argv) - 1 :]]
totals, failed = Counter(), []
for seed in range(first, first + count):
    try:
        totals.update(trial(seed))
    except Exception as error:
        failed.append(seed)
        print(
            seed,
            repr(error)[:200],
            traceback.extract_tb(error.__traceback__)[-1].line,
            file=sys.stderr,
            flush=True,
        )
print(json.dumps({"histories": count, **totals, "failed_seeds": failed}))
sys.exit(bool(failed))
