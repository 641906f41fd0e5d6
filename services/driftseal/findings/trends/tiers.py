"""Trends lie in three tiers, so that any span of time is a few hundred rows.

A window shorter than an hour goes in the lowest, and any other in the hourly one. Once an hour or a
day is over, its trends are also folded into the tier above. So what no fold holds yet is always
later than the newest fold.
"""

from datetime import UTC, datetime, timedelta

from driftseal.findings.trends.trend import Trend

SHORT, HOURLY, DAILY = range(3)
PERIODS = {HOURLY: timedelta(hours=1), DAILY: timedelta(days=1)}

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def tier_of(window: Trend) -> int:
    return SHORT if window.until - window.since < PERIODS[HOURLY] else HOURLY


def period_start(moment: datetime, tier: int) -> datetime:
    """Of the hour or day, in UTC, that holds the moment."""
    return moment - (moment - _EPOCH) % PERIODS[tier]


def coarsest_for(cell: timedelta) -> int:
    """The highest tier whose periods are no longer than this."""
    return max((tier for tier, period in PERIODS.items() if period <= cell), default=SHORT)
