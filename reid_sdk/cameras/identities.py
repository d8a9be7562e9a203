"""The identity bank: which tracklets belong to whom, and what has changed."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import count

import numpy as np

from reid_sdk.cameras.exclusion import conflicts, overlaps
from reid_sdk.cameras.site import Site
from reid_sdk.cameras.table import NOBODY, TrackletTable, rows_of
from reid_sdk.cameras.tracklets import Identity, Tracklet


@dataclass
class Changes:
    merges: list[tuple[Identity, Identity]] = field(default_factory=list)  # old, and into whom
    splits: list[tuple[Tracklet, Tracklet]] = field(default_factory=list)
    tracklets: dict[Tracklet, None] = field(default_factory=dict)  # moved, or ended
    identities: dict[Identity, None] = field(default_factory=dict)  # that lost a tracklet
    dropped: list[Tracklet] = field(default_factory=list)


class IdentityBank:
    def __init__(self, dimension: int, site: Site | None) -> None:
        self.table, self.site, self.changes = TrackletTable(dimension), site, Changes()
        self.identities: dict[int, Identity] = {}  # by label: those with tracklets, and the named
        self._labels = count()

    def new(self, person: int | None = None, name: str | None = None) -> Identity:
        identity = Identity(next(self._labels), person=person, name=name)
        self.identities[identity.label] = identity
        return identity

    def of_person(self, person: int, name: str | None) -> Identity:
        known = (one for one in self.identities.values() if one.person == person)
        return next(known, None) or self.new(person, name)

    def move(self, tracklet: Tracklet, identity: Identity | None) -> None:
        if (old := tracklet.identity) is identity:
            return
        if old:
            old.tracklets.remove(tracklet)
            self.changes.identities[old] = None
            if not old.tracklets and old.name is None:
                del self.identities[old.label]
        if identity:
            identity.tracklets.append(tracklet)
            self.identities[identity.label] = identity
        tracklet.identity, self.changes.tracklets[tracklet] = identity, None
        self.table.columns["label"][tracklet.row] = identity.label if identity else NOBODY

    def freeze(self, tracklet: Tracklet, *, frozen: bool = True) -> None:
        tracklet.frozen = self.table.columns["frozen"][tracklet.row] = frozen

    def merge(self, old: Identity, into: Identity) -> None:
        for tracklet in old.tracklets[:]:
            self.move(tracklet, into)
        self.identities.pop(old.label, None)
        self.changes.merges.append((old, into))
        into.strangers |= old.strangers
        for holder in self._holders():
            if old in holder.strangers:
                holder.strangers = holder.strangers - {old} | {into}

    def can_join(self, tracklets: Sequence[Tracklet], identity: Identity) -> bool:
        """Whether one person could have made these tracklets, and all of the identity's."""
        owners = (one.identity for one in tracklets if one.frozen and one.identity)
        if any(identity in one.strangers for one in tracklets) or any(
            identity in one.strangers for one in owners
        ):
            return False
        return not conflicts(
            self.table, self.site, *map(rows_of, (tracklets, identity.tracklets))
        ).any()

    def regroup(self, tracklets: Sequence[Tracklet], labels: np.ndarray) -> None:
        """Make each cluster an identity, and keep as many seconds under their IDs as can be."""
        shared: defaultdict[tuple[int, Identity], float] = defaultdict(float)
        for tracklet, label in zip(tracklets, labels.tolist(), strict=True):
            if label != NOBODY and (own := tracklet.identity):
                anchor = tracklet.frozen * (1e12 if own.name else 1e9 if tracklet.loaded else 1e6)
                shared[label, own] += tracklet.seconds + anchor
        heirs: dict[int, Identity] = {}
        fates: dict[Identity, Identity] = {}  # whom most of each goes to
        for label, own in sorted(shared, key=lambda pair: (-shared[pair], pair[1].label)):
            if label not in heirs and own not in fates:
                heirs[label] = own
            if label in heirs:
                fates.setdefault(own, heirs[label])
        for tracklet, label in zip(tracklets, labels.tolist(), strict=True):
            if label != NOBODY and label not in heirs:
                heirs[label] = self.new()
            self.move(tracklet, heirs.get(label))
        for old, into in fates.items():
            if not old.tracklets and old.name is None:
                self.merge(old, into)

    def drop(self, tracklets: Sequence[Tracklet]) -> None:
        """Let go of tracklets, and remember whom they were seen with. Their IDs stand."""
        if known := [one for one in tracklets if one.identity]:
            self._remember_strangers(known)
        owners = dict.fromkeys(one.identity for one in tracklets if one.identity)
        for tracklet in tracklets:
            self.move(tracklet, None)
            self.changes.tracklets.pop(tracklet, None)
            self.table.remove(tracklet)
            tracklet.open = False
        self.changes.dropped += tracklets
        for own in (one.tracklets for one in owners if one.tracklets):
            if not any(one.frozen for one in own):  # one has to stand for those that have gone
                self.freeze(max(own, key=lambda one: one.seconds))
        for holder in self._holders() if known else ():
            holder.strangers = {one for one in holder.strangers if one.label in self.identities}

    def _holders(self) -> Iterable[Tracklet | Identity]:
        holders: list[Tracklet | Identity] = [*self.table.tracklets, *self.identities.values()]
        return (one for one in holders if one.strangers)

    def _remember_strangers(self, leaving: Sequence[Tracklet]) -> None:
        table = self.table
        for at in range(0, len(leaving), 256):
            some = leaving[at : at + 256]
            found = overlaps(table, self.site, rows_of(some), np.arange(len(table)))
            for i, row in zip(*found.nonzero(), strict=True):
                table.tracklets[row].strangers.add(some[i].identity)
        for tracklet in leaving:
            assert tracklet.identity
            for other in tracklet.strangers - {tracklet.identity}:
                tracklet.identity.strangers.add(other)
                other.strangers.add(tracklet.identity)
