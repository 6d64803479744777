"""The private ranker's starting point, as `overlay-recsys fit` prints it. docs/ranking.md has the command."""

from collections.abc import Mapping
from types import MappingProxyType

# For each feature: its weight, and how much it varies within an inbox.
FITTED: Mapping[str, tuple[float, float]] = MappingProxyType(
    {
        "age": (-0.87, 1.26),
        "age_past_ten_days": (0.38, 0.78),
        "unusual_age": (-0.37, 0.95),
        "since_last_visit": (1.14, 0.3),
        "visits_missed": (-0.13, 0.52),
        "reacted_to_newer": (0.13, 0.3),
        "newer_by_author": (-0.11, 0.98),
        "popularity": (0.05, 0.93),
        "share_of_top_popularity": (1.6, 0.3),
        "share_of_top_growth": (0.14, 0.3),
        "unusual_popularity": (-0.26, 0.63),
        "similar_friends": (2.0, 0.3),
        "reactions_to_author": (0.23, 0.71),
        "never_reacted": (0.09, 0.3),
        "idle": (-0.06, 1.49),
        "posts_since_first": (-0.03, 1.1),
        "posts_offered": (-0.26, 0.75),
    }
)
