"""Whose each revised appearance is, when its tracklets have been decided one by one."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from reid_sdk.cameras.clustering import ENOUGH
from reid_sdk.cameras.tracklets import Identity, Tracklet
from reid_sdk.gallery import Entry
from reid_sdk.gallery.exclusion import TOGETHER

type Owner = int | Identity | None  # a person of the gallery, a new one, or nobody


def owner_of(identity: Identity | None) -> Owner:
    return identity and (identity.person or identity)


def moves(loaded: Mapping[Entry, Sequence[Tracklet]]) -> dict[Entry, Owner]:
    """Those that go to someone else: to whoever has most of their good seconds.

    The outvoted tracklets go along. If that would put someone beside themselves, the appearance
    stays whose it was, unless it is so brief that it is better nobody's than a visitor of its own.
    """
    owners = {entry: _majority(own) for entry, own in loaded.items() if not own[0].frozen}
    moved = {entry: owner for entry, owner in owners.items() if owner != entry.person}
    seconds = {entry: sum(one.seconds for one in loaded[entry]) for entry in moved}

    def clashes() -> Entry | None:
        shown = defaultdict[tuple[Owner, str | None], list[Entry]](list)
        for entry in loaded:
            shown[moved.get(entry, entry.person), entry.source].append(entry)
        for entry in sorted(moved, key=seconds.__getitem__):
            others = [other for other in shown[moved[entry], entry.source] if other != entry]
            if moved[entry] and any(_at_once(loaded[entry], loaded[other]) for other in others):
                return entry
        return None

    while entry := clashes():
        del moved[entry]
        if entry.person and seconds[entry] < ENOUGH:
            moved[entry] = None
    return moved


def _majority(tracklets: Sequence[Tracklet]) -> Owner:
    seconds = defaultdict[Owner, float](float)
    for tracklet in tracklets:
        seconds[owner_of(tracklet.identity)] += tracklet.seconds
    return max(seconds, key=seconds.__getitem__)


def _at_once(some: Sequence[Tracklet], others: Sequence[Tracklet]) -> bool:
    """By tracklets, since one appearance can lie in the gaps of another of the same person."""
    if some[0].start > others[-1].end or others[0].start > some[-1].end:
        return False
    a, b = (np.array([(one.start, one.end) for one in own]) for own in (some, others))
    shared = np.minimum(a[:, 1:], b[:, 1]) - np.maximum(a[:, :1], b[:, 0])
    return bool(shared.clip(0).sum() >= TOGETHER)
