"""Everywhere that one person appears, from a search's matches and the people that they link."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from reid_sdk.gallery import checks
from reid_sdk.gallery.exclusion import Company, owner
from reid_sdk.gallery.records import Entry, Filter, Match
from reid_sdk.matching.person_verdicts import PersonVerdicts

FIRST_TRY = 64  # matches
NEARLY = 0.1  # of the score that is needed


class Sightings(NamedTuple):
    matches: list[Match]  # in `time_order`
    near: list[Match]  # under the bar: the likeliest person's, and then those close to it
    complete: bool  # false if more may lie past the limit


def find_sightings(
    best: Callable[[int, Filter | None], list[Match]],
    verdicts: PersonVerdicts,
    where: Filter | None,
    limit: int,
) -> Sightings:
    """`best` gives a query's leading matches. Whoever is chosen brings all their entries.

    Whoever was seen beside a better match is someone else, however well they score.
    """
    count = min(FIRST_TRY, limit)
    while True:
        ranked = best(count, where)
        more = len(ranked) == count and any(map(_is_near, ranked[count // 2 :]))
        if not more or count == limit:
            break
        count = min(4 * count, limit)
    found = [match for match in ranked if match.confident and match.person is None]
    people, where = _chosen(ranked, verdicts), where or Filter()
    if where.people is not None:
        wanted = set(checks.choices(where.people, "person"))
        people = [person for person in people if person in wanted]
    theirs = best(limit, replace(where, people=people)) if people else []
    judged = {match.entry: match for match in ranked}
    by_person = defaultdict[int | None, list[Match]](list)
    for match in theirs:
        by_person[match.person].append(judged.get(match.entry, match))
    listed = Company()
    for own in (by_person[person] for person in people):
        if not listed.is_beside(*own):
            listed.add(own)
            found += [replace(match, confident=True, reason=None) for match in own]
    likeliest = {person for person in islice(verdicts, 1) if verdicts[person] != "unlikely"}
    rest = [match for match in ranked if not match.confident and match.person not in people]
    near = [match for match in rest if match.person in likeliest]
    near += [match for match in rest if _is_near(match) and match.person not in likeliest]
    offered = set(map(owner, near))
    others = {owner(m) for m in ranked if owner(m) in offered and listed.is_beside(m)}
    near = [match for match in near if owner(match) not in others]
    return Sightings(sorted(found, key=time_order), near, not more and len(theirs) < limit)


def _chosen(ranked: list[Match], verdicts: PersonVerdicts) -> list[int]:
    """Those who are confident as people, and then by one entry.

    Beside someone who is confident as a person, an unlikely one only dresses like them.
    """
    sure = [person for person, verdict in verdicts.items() if verdict == "confident"]
    chosen = sure[:]
    for match in (match for match in ranked if match.confident):
        if match.person and (match.name or not sure or verdicts.get(match.person) != "unlikely"):
            chosen.append(match.person)
    return [*dict.fromkeys(chosen)]


def _is_near(match: Match) -> bool:
    return match.needed is not None and match.score >= match.needed - NEARLY * abs(match.needed)


def time_order(entry: Entry) -> tuple[float, str, float]:
    """A sort key. Entries with no known time come last, by file and offset."""
    began = entry.span[0].timestamp() if entry.span else math.inf
    return began, entry.source or "", (entry.offset or 0) if entry.first is None else entry.first
