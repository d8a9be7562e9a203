"""How many different people came, when, for how long, and from which camera to which."""

from reid_sdk.visits.counting import Move, Visitor, Visits, count_visits
from reid_sdk.visits.intervals import Every, Interval
from reid_sdk.visits.outputs import plot_visits, visits_csv

__all__ = [
    "Every",
    "Interval",
    "Move",
    "Visitor",
    "Visits",
    "count_visits",
    "plot_visits",
    "visits_csv",
]
