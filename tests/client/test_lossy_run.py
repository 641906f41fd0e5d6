"""A short form of `python -m tests.client.lossy_run`."""

from tests.client.lossy_run import play


def test_each_response_is_stored_once_or_lost_while_gateways_are_killed(real_site):
    figures = play(real_site, responses=8_000, rate=2_000, seconds_between_kills=2)
    assert figures["kills"] >= 2
    assert figures["stored"] + figures["lost"] == 8_000
