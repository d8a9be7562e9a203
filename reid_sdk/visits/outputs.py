"""Visits as CSV and as a plot."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from reid_sdk.io.tables import csv_text
from reid_sdk.visits.counting import Visits
from reid_sdk.visualize.plots import plotting

if TYPE_CHECKING:
    from matplotlib.axes import Axes

COLUMNS = ("person", "name", "first", "last", "zone", "seconds", "visits", "cameras")
MOST_MOVES, MOST_BARS, LONGEST_LABEL = 10, 30, 24


def visits_csv(visits: Visits) -> str:
    """One row for each person."""
    rows = (
        (p.person, p.name, p.first, p.last, visits.zone, p.seconds, p.visits, " > ".join(p.cameras))
        for p in visits.people
    )
    return csv_text(COLUMNS, rows)


def plot_visits(visits: Visits, path: Path) -> None:
    """When people came, how long they stayed, and the commonest moves. It names nobody."""
    from matplotlib.ticker import MaxNLocator

    with plotting(path, (10, 6.5)) as figure:
        figure.suptitle(f"Different people: {visits.visitors:,}")
        axes = figure.subplot_mosaic("ww;lm")
        _when(axes["w"], visits)
        _lengths(axes["l"], visits)
        _moves(axes["m"], visits)
        for counts in (axes["w"].yaxis, axes["l"].yaxis, axes["m"].xaxis):
            counts.set_major_locator(MaxNLocator("auto", integer=True))
        for one in axes.values():
            one.set_axisbelow(True)


def _when(axes: Axes, visits: Visits) -> None:
    from matplotlib.ticker import MaxNLocator

    intervals = visits.intervals
    form = "%Y-%m-%d" if visits.every == "day" else "%H:%M\n%Y-%m-%d"
    axes.stairs([one.people for one in intervals] or [0], fill=True)
    ticks = MaxNLocator(8, integer=True).tick_values(0, len(intervals))
    places = [int(at) for at in ticks if 0 <= at < len(intervals)]
    axes.set_xticks(places, [intervals[at].start.strftime(form) for at in places])
    axes.set(title=f"In view each {visits.every} ({visits.zone})", ylabel="People")


def _lengths(axes: Axes, visits: Visits) -> None:
    middle = visits.median_seconds or 0
    unit, scale = ("Minutes", 60) if middle > 120 else ("Seconds", 1)
    lengths = [one.seconds / scale for one in visits.people]
    axes.hist(lengths, min(MOST_BARS, len(lengths) or 1), edgecolor="white")
    if lengths:
        axes.axvline(middle / scale, color="black", label=f"Median {middle / scale:.1f}")
        axes.legend()
    axes.set(title="Time in view", xlabel=unit, ylabel="People")


def _moves(axes: Axes, visits: Visits) -> None:
    def short(name: str) -> str:
        return name if len(name) <= LONGEST_LABEL else f"{name[:11]}…{name[-12:]}"

    moves = visits.moves[:MOST_MOVES][::-1]
    labels = [f"{short(move.origin)} → {short(move.destination)}" for move in moves]
    axes.barh(range(len(moves)), [move.people for move in moves])
    axes.set_yticks(range(len(moves)), labels)
    axes.set(title="From camera to camera", xlabel="People")
    if not moves:
        axes.set_axis_off()
        axes.text(0.5, 0.5, "No moves", ha="center", transform=axes.transAxes)
