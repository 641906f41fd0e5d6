"""Results, for people: charts as inline SVG, and plain words. Nothing here needs a script or an inline style."""

from pathlib import Path

from driftseal.report.distribution import distribution
from driftseal.report.features import Feature, features
from driftseal.report.timeline import Point, timeline
from driftseal.report.words import State, check_title, reading, state, summary

STYLESHEET = Path(__file__).with_name("charts.css")

__all__ = [
    "STYLESHEET",
    "Feature",
    "Point",
    "State",
    "check_title",
    "distribution",
    "features",
    "reading",
    "state",
    "summary",
    "timeline",
]
