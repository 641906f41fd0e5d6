"""Results, for people: plain words, and charts as SVG that needs no script or inline style."""

from pathlib import Path

from driftseal.report.distribution import distribution
from driftseal.report.features import FeatureReport, features
from driftseal.report.timeline import Point, timeline
from driftseal.report.words import State, check_title, shift_in_words, state, summary

STYLESHEET = Path(__file__).with_name("charts.css")

__all__ = [
    "STYLESHEET",
    "FeatureReport",
    "Point",
    "State",
    "check_title",
    "distribution",
    "features",
    "shift_in_words",
    "state",
    "summary",
    "timeline",
]
