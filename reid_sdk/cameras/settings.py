"""The identity engine's constants."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class TrackerSettings:
    """`python -m benchmarks.fit_tracker` refits these. Times are seconds, and odds are log odds.

    A similarity is a cosine less what strangers share, and distances are in body heights.
    Good seconds count time in view by how visible the person is, and how sure the detector.
    """

    # Boxes
    birth_score: float = 0.2  # the least that starts a tracklet; a weaker box can continue one
    duplicate_cover: float = 0.7  # a box is a duplicate if it shares this much with another
    duplicate_ratio: float = 0.7  # and has under this share of the other's score

    # Association, by IoU with the predicted box plus similarity
    match_score: float = 0.95  # the least that matches
    match_margin: float = 0.35  # by which a match must beat its rivals
    iou_margin: float = 0.5  # by which IoU alone must, to match with no embedding
    first_speed: float = 1.0  # heights a second, by which boxes grow to find a second one
    change_similarity: float = 0.2  # a clear crop that is less like its tracklet ends it
    clear_share: float = 0.8  # a tracklet ends when less of its person than this stays visible
    max_age: float = 0.5  # unseen for longer, a tracklet ends
    embed_every: float = 0.4  # once a tracklet is established

    # Appearance
    half_reliable: float = 0.11  # the good seconds that make an embedding half reliable
    ridge: float = 1.0  # of within-tracklet covariance normalisation, in mean variances
    prior_people: float = 5.0  # how many people the model's own baseline counts for
    prior_spread: float = 0.17  # of strangers' similarities, until some are seen at once
    threshold: float = 0.07  # the similarity that says nothing, beyond the strangers' mean
    threshold_spreads: float = 1.0  # and beyond this many of their standard deviations
    crowding: float = 0.8  # and beyond this share of the similarity to the next most alike
    usual_crowding: float = 0.25  # what the whole site has beyond this, as a large one does,
    site_crowding: float = 0.7  # counts by this share
    least_own: float = 4.0  # nearest tracklets that may be one's own, and so are not the next
    prior_crowding: float = 0.2  # which is taken to be this, until enough tracklets show it
    slope: float = 25.0  # odds for each unit of similarity, between reliable embeddings
    renormalise: float = 0.68  # from average linkage at 0, to the centroids' cosine at 1

    # Motion across a gap
    continuation: float = 4.0  # the odds of reappearing at once, just where expected
    continuation_decay: float = 3.0  # the seconds in which those fall by one
    drift: float = 0.15  # the standard deviation of the expected position
    drift_rate: float = 0.3  # and its growth in a second
    scale_drift: float = 0.25  # the same, of the logarithm of the height
    velocity_drift: float = 2.0  # and of the velocity
    rival_appearance: float = 0.5  # the weight of appearance, as continuations compete

    # Clustering
    least_returns: float = 0.27  # for each person, beyond those that the site has shown
    most_people: float = 70.0  # among whom those are shared; past that, crowding counts them
    never_together: float = 2.7  # odds for each time that two people would have met, and did not
    most_unmet: float = 6.0  # and the most that those add to, since some people take turns
    overlap_cost: float = 10.0  # odds for each good second that two clusters are seen at once
    leave_odds: float = -1.0  # under which a tracklet leaves its person
    join_odds: float = -1.0  # against the prior, for a fragment to join a person
    guess_odds: float = 1.0  # the same, while it may yet show more
    join_margin: float = 1.0  # by which that person must beat the next

    # Who is a person
    least_seconds: float = 0.5  # the good seconds that make a new person
    returning_site: float = 0.5  # times the site's visits for each person, to this power
    least_run: float = 0.3  # of which in one tracklet
    brief_share: float = 0.25  # of the site's median time in view, under which a person is in doubt
    least_travel: float = 0.5  # a tracklet that moves less may be a fixture, such as a sign
    sure_score: float = 0.85  # unless it scores this, or as much as its camera's walkers

    def reliability(self, seconds: np.ndarray) -> np.ndarray:
        return seconds / (seconds + self.half_reliable)
