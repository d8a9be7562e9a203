"""Two people whom one recording shows at once are not the same person, however they score."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from reid_sdk.gallery.records import Entry, Match

TOGETHER = 1.0  # seconds, which is longer than a double detection lasts


def seen_together(one: Entry, other: Entry) -> bool:
    if one.source is None or one.source != other.source:
        return False
    if one.first is None or one.last is None or other.first is None or other.last is None:
        return False
    return min(one.last, other.last) - max(one.first, other.first) >= TOGETHER


class Company:
    """Entries by recording, since a regular has thousands and few of them share one."""

    def __init__(self, entries: Iterable[Entry] = ()) -> None:
        self._by_source = defaultdict[str | None, list[Entry]](list)
        self.add(entries)

    def add(self, entries: Iterable[Entry]) -> None:
        for entry in entries:
            if entry.source is not None:
                self._by_source[entry.source].append(entry)

    def is_beside(self, *entries: Entry) -> bool:
        """Whether any of these was seen together with one of its own."""
        pairs = ((one, other) for one in entries for other in self._by_source.get(one.source, ()))
        return any(seen_together(*pair) for pair in pairs)


def owner(entry: Entry) -> int:
    """Its person. An entry of nobody stands alone."""
    return entry.person or -entry.entry


def ruled_out(matches: Sequence[Match], owners: Collection[int]) -> list[Match]:
    return [
        replace(match, confident=False, needed=None, reason="someone else is nearer")
        if owner(match) in owners
        else match
        for match in matches
    ]


def one_at_a_time(matches: list[Match], nearby: Iterable[Entry]) -> list[Match]:
    """Rule out whoever `nearby` shows beside a person who is confident, and scores better."""
    confident = dict.fromkeys(owner(m) for m in matches if m.confident and m.first is not None)
    if len(confident) < 2:
        return matches
    entries, kept, others = defaultdict(list), Company(), set()
    for entry in nearby:
        entries[owner(entry)].append(entry)
    for one in confident:
        if kept.is_beside(*entries[one]):
            others.add(one)
        elif one > 0:  # a glimpse may be a second box around the same person
            kept.add(entries[one])
    return ruled_out(matches, others)
