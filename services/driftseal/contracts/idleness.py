"""A live monitor that has long had no rows rests: its empty windows are sealed as one an hour."""

from driftseal.contracts.time import DAY, HOUR
from driftseal.contracts.window_policy import WindowPolicy

# Longer than a quiet weekend, so that a silence at a busy hour has shown by then.
REST_AFTER = 3 * DAY
REST_PERIOD = HOUR


def may_rest(rules: WindowPolicy, silence: int) -> bool:
    return rules.clock == "wall" and rules.length < REST_PERIOD and silence >= REST_AFTER


def rest_allowance(rules: WindowPolicy, unmeasured: int, last_length: int) -> int:
    """How much later than usual the window after an empty one may come.

    A reader knows the silence only roughly: by how long no window has been measured, or by an
    empty window that is about as long as a rest.
    """
    silence = REST_AFTER if last_length > REST_PERIOD // 2 else unmeasured + DAY
    return REST_PERIOD if may_rest(rules, silence) else 0
