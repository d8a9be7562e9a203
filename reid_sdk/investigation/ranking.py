"""Lists of matches: after confirmations and rejections, with every camera in view, by person."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from reid_sdk.gallery import Entry, Filter, Gallery, Match, checks
from reid_sdk.gallery.exclusion import Company, owner, ruled_out

REPULSION = 0.25  # Rocchio's weight for the rejected; `python -m benchmarks.feedback` tries others


def away_from(
    unlike: np.ndarray, query: np.ndarray, matches: Sequence[Match], vectors: np.ndarray
) -> list[Match]:
    """Rocchio's relevance feedback, from the mean of the rejected. `query` itself still scores 1.

    `needed` moves with the score, so no verdict changes: the judge of strangers measures a match
    against its runners-up, and with those pushed down it would pass more strangers.
    """
    scores = np.array([match.score for match in matches])
    moved = (scores - REPULSION * vectors @ unlike) / (1 - REPULSION * query @ unlike) - scores
    rescored = (
        replace(m, score=m.score + by, needed=None if m.needed is None else m.needed + by)
        for m, by in zip(matches, moved.tolist(), strict=True)
    )
    return sorted(rescored, key=lambda match: -match.score)


def not_beside(confirmed: Sequence[Entry], matches: Sequence[Match]) -> list[Match]:
    """Whoever was in view together with a confirmed entry is someone else, however they score."""
    company = Company(confirmed)
    beside = {owner(match) for match in matches if company.is_beside(match)}
    return ruled_out(matches, beside - {*map(owner, confirmed)})


def by_person(matches: Sequence[Match]) -> list[Match]:
    """Each person's together, where their best was, and with their best from each camera first."""
    groups: dict[int, tuple[dict[str | None, Match], list[Match]]] = {}
    for match in matches:
        best, rest = groups.setdefault(owner(match), ({}, []))
        if best.setdefault(match.camera, match) is not match:
            rest.append(match)
    return [match for best, rest in groups.values() for match in (*best.values(), *rest)]


def best_of_other_cameras(
    gallery: Gallery,
    search: Callable[[int, Filter], list[Match]],
    found: list[Match],
    where: Filter | None,
    each: int,
) -> list[Match]:
    """What to add to `found` so that it has each camera's best `each`, best first.

    `search` repeats the query under another filter. One camera holds fewer rivals, so a named
    person is confident here only if they already are in `found`, and whoever that rules out is not.
    """
    where, listed = where or Filter(), {match.entry for match in found}
    cameras = (
        gallery.cameras() if where.cameras is None else checks.choices(where.cameras, "camera")
    )
    counts = Counter(match.camera for match in found)
    known = {match.person for match in found if match.confident}
    others = {owner(match) for match in found if match.reason == "someone else is nearer"}

    def judged(match: Match) -> Match:
        if match.confident and (
            match.person not in known if match.name else owner(match) in others
        ):
            return replace(match, confident=False, needed=None, reason="someone else is nearer")
        return match

    more = [
        judged(match)
        for camera in dict.fromkeys(cameras)
        if counts[camera] < each
        for match in search(each, replace(where, cameras=camera))
        if match.entry not in listed
    ]
    return sorted(more, key=lambda match: -match.score)
