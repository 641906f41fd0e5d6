"""Results made by hand, in their signed form."""

from driftseal.checks.reasons import RecordedText
from driftseal.checks.result import Result
from driftseal.policy.stored_results import parse_result


def measured(features=()):
    return Result().concluded(features).signed_form()


def unmeasured(status, reason, features=()):
    result = Result().concluded(features, [RecordedText(text=reason)])
    return result.but(control_status=status).signed_form()


def shown(results):
    return [result.shown_form() for result in results]


def agree(stored, replayed):
    """Of two results as they are shown."""
    return stored == replayed or parse_result(stored).agrees_with(parse_result(replayed))


def without_ids(result):
    """A shown result without what only sent rows have: their ids, and their times of sending."""
    of_sending = {"examples", "traces", "began"}
    causes = [
        {key: value for key, value in cause.items() if key not in of_sending}
        for cause in result.get("causes", [])
    ]
    return result | {"causes": causes}
