"""Keeping every camera in view, when one camera's near copies would fill a list of matches."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import replace

from reid_sdk.gallery import Filter, Gallery, Match, checks


def best_of_other_cameras(
    gallery: Gallery,
    search: Callable[[Filter], list[Match]],
    found: list[Match],
    where: Filter | None,
    each: int,
) -> list[Match]:
    """What to add to `found` so that it has each camera's best `each`, best first.

    `search` repeats the query under another filter. One camera holds fewer rivals, so a named
    person is confident here only if they already are in `found`.
    """
    where, listed = where or Filter(), {match.entry for match in found}
    cameras = (
        gallery.cameras() if where.cameras is None else checks.choices(where.cameras, "camera")
    )
    counts = Counter(match.camera for match in found)
    known = {match.person for match in found if match.confident}
    more = [
        replace(match, confident=match.confident and (match.name is None or match.person in known))
        for camera in dict.fromkeys(cameras)
        if counts[camera] < each
        for match in search(replace(where, cameras=camera))[:each]
        if match.entry not in listed
    ]
    return sorted(more, key=lambda match: -match.score)
