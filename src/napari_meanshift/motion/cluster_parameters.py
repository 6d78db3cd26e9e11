"""The parameters of grouping tracks by their motion."""

from typing import Annotated, Literal

from pydantic import Field

from napari_meanshift.core.parameters import Parameters, parameter

MAX_CLUSTERS = 30


class ClusterParameters(Parameters):
    """The search for groups of tracks that move together."""

    n_clusters: Annotated[int | None, Field(ge=1, le=MAX_CLUSTERS)] = parameter(
        None,
        must_be=f"a whole number from 1 to {MAX_CLUSTERS}",
        help="How many groups to form. Unset, the number is chosen from the tracks, and may be 1.",
        label="Clusters",
    )
    method: Literal["mixture", "rssc"] = parameter(
        "mixture",
        must_be="'mixture' or 'rssc'",
        help="Refine RSSC's groups with a mixture of motions, or use RSSC alone, which needs "
        "precise tracks.",
        is_advanced=True,
    )
    max_clusters: Annotated[int, Field(ge=2, le=MAX_CLUSTERS)] = parameter(
        8,
        must_be=f"a whole number from 2 to {MAX_CLUSTERS}",
        help="The most groups to consider when their number is chosen.",
        is_advanced=True,
    )
    min_length: Annotated[int, Field(ge=2)] = parameter(
        3,
        must_be="a whole number of at least 2",
        help="A track with fewer positions than this is left unassigned, as cluster −1.",
        is_advanced=True,
    )
    random_state: Annotated[int, Field(ge=0, lt=2**32)] = parameter(
        0,
        must_be="a whole number from 0 to 4,294,967,295",
        help="Seeds the search. The same tracks and seed give the same groups.",
        is_advanced=True,
    )
