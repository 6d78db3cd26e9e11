"""The parameters of grouping tracks by their motion."""

from typing import Literal

from napari_meanshift.core.parameters import Parameters, parameter

MAX_CLUSTERS = 30


class ClusterParameters(Parameters):
    """The search for groups of tracks that move together."""

    n_clusters: int | None = parameter(None, ge=1, le=MAX_CLUSTERS, label="Clusters")
    """How many groups to form. Unset, the number is chosen from the tracks, and may be 1."""
    method: Literal["mixture", "rssc"] = parameter("mixture", is_advanced=True)
    """Refine RSSC's groups with a mixture of motions, or use RSSC alone, which needs precise
    tracks."""
    max_clusters: int = parameter(8, ge=2, le=MAX_CLUSTERS, is_advanced=True)
    """The most groups to consider when their number is chosen."""
    min_length: int = parameter(3, ge=2, is_advanced=True)
    """A track with fewer positions than this is left unassigned, as cluster -1."""
    random_state: int = parameter(0, ge=0, lt=2**32, is_advanced=True)
    """Seeds the search. The same tracks and seed give the same groups."""
