"""A generated scene of tracks, with the group that each truly belongs to."""

import numpy as np
import pandas as pd

_FIELD = 400
_N_FRAMES = 60


def moving_groups(seed: int = 0) -> pd.DataFrame:
    """A stream that crosses two vortices turning opposite ways, as a track table.

    The tracks jitter by 0.5 px, last 15 to 40 of 60 frames, and miss one detection in twenty.
    """
    rng = np.random.default_rng(seed)
    group = np.repeat([0, 1, 2], [150, 120, 90])
    n = len(group)
    lifetime = rng.integers(15, 41, n)
    track = np.repeat(np.arange(n), lifetime)
    age = np.concatenate([np.arange(length) for length in lifetime])

    # Positions are complex numbers, x + iy, in which a rotation is a product.
    centre = _FIELD * np.array([0, 0.4 + 0.45j, 0.62 + 0.55j])[group]
    in_disc = rng.uniform(40, 130, n) * np.exp(2j * np.pi * rng.random(n))
    in_field = rng.uniform(0, 0.8 * _FIELD, n) + 1j * rng.uniform(0.15 * _FIELD, _FIELD, n)
    origin = np.where(group == 0, in_field, in_disc)
    turn = np.array([0, 0.022, -0.026])[group]
    flow = np.array([1.8 - 0.9j, 0, 0])[group]
    place = centre[track] + origin[track] * np.exp(1j * turn[track] * age) + flow[track] * age
    table = pd.DataFrame(
        {
            "track_id": track,
            "t": age + rng.integers(0, _N_FRAMES - lifetime + 1)[track],
            "y": rng.normal(place.imag, 0.5),
            "x": rng.normal(place.real, 0.5),
            "true_group": group[track],
        }
    )
    return table[rng.random(len(table)) > 0.05].reset_index(drop=True)
