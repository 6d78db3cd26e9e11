"""The method as it is defined, with no thought for speed."""

from itertools import product

import numpy as np


def climb(features, start, radius, spacing, kernel, window, max_iter, tolerance):
    """One pixel's mode. `features` is (Z, Y, X, channels) in range radii, NaN where excluded."""
    pixels = np.argwhere(np.isfinite(features).all(axis=-1))
    values = features[tuple(pixels.T)]
    in_radii = np.array(spacing) / radius
    travelled, value = np.zeros(3), features[start]
    for _ in range(max_iter):
        offsets = (pixels - start - np.rint(travelled)) * in_radii
        in_space, in_range = (offsets**2).sum(axis=1), ((values - value) ** 2).sum(axis=1)
        extent = np.sqrt(in_space) if window == "ball" else np.abs(offsets).max(axis=1)
        weights = ((extent <= 1 + 1e-9) & (in_range < 1)).astype(float)
        if kernel == "gaussian":
            weights *= np.exp(-(in_space + in_range) / (2 * 0.5**2))
        if not weights.any():
            break
        new_travelled = np.average(pixels - start, axis=0, weights=weights)
        new_value = np.average(values, axis=0, weights=weights)
        if np.linalg.norm(new_travelled * in_radii) >= 3:
            break
        step = np.linalg.norm(np.append((new_travelled - travelled) * in_radii, new_value - value))
        travelled, value = new_travelled, new_value
        if step < tolerance:
            break
    return value, start + travelled


def modes(image, radius, range_radius, spacing=(1, 1, 1), **options):
    """The modes' values and positions, for a (Z, Y, X, channels) image."""
    options = {"kernel": "uniform", "window": "ball", "max_iter": 20, "tolerance": 0.05} | options
    unit = np.multiply(range_radius, 1.0001)
    values, positions = image.astype(float), np.full((*image.shape[:3], 3), np.nan)
    for start in map(tuple, np.argwhere(np.isfinite(image).all(axis=-1))):
        value, positions[start] = climb(image / unit, start, radius, spacing, **options)
        values[start] = value * unit
    return values, positions


def join_scouts(image, exact, range_radius, gaps):
    """`fast=True`, given the exact modes of a (Z, Y, X, channels) image."""
    result = exact.copy()
    for pixel in np.ndindex(image.shape[:3]):
        around = [
            [at for at in range(0, length, gap) if abs(at - own) < gap]
            for own, length, gap in zip(pixel, image.shape, gaps, strict=False)
        ]
        scouts, weights = list(product(*around)), []
        for scout in scouts:
            apart = np.append(image[scout] - image[pixel], exact[scout] - image[pixel])
            likeness = max(1 - np.sum((apart / (1.0001 * range_radius)) ** 2) / 8, 0) ** 8
            weights.append(likeness * np.prod(1 - np.abs(np.subtract(scout, pixel)) / gaps))
        if sum(weights) >= 0.12:
            result[pixel] = np.average([exact[scout] for scout in scouts], axis=0, weights=weights)
    return result


def neighbours(shape):
    """Each pair of pixels that share a face."""
    for pixel, axis in product(np.ndindex(shape), range(len(shape))):
        if pixel[axis] + 1 < shape[axis]:
            yield pixel, (*pixel[:axis], pixel[axis] + 1, *pixel[axis + 1 :])


def borders(values, regions):
    """{(lower region, higher region): [faces, summed steps]}."""
    found = {}
    for first, second in neighbours(regions.shape):
        pair = tuple(sorted((int(regions[first]), int(regions[second]))))
        if pair[0] != pair[1] and pair[0] >= 0:
            border = found.setdefault(pair, np.zeros(2))
            border += 1, np.linalg.norm(values[first] - values[second])
    return found


def _contrast(first, second):
    weight = len(first) * len(second) / (len(first) + len(second))
    return weight, np.linalg.norm(first.mean(axis=0) - second.mean(axis=0))


def fragments(values, min_size):
    """In rounds, every small region joins its cheapest neighbour."""
    regions = np.arange(values[..., 0].size).reshape(values.shape[:3])
    regions[np.isnan(values[..., 0])] = -1
    while True:
        choices = {}
        for pair, (faces, _) in borders(values, regions).items():
            weight, apart = _contrast(*(values[regions == region] for region in pair))
            for region, other in (pair, pair[::-1]):
                if np.sum(regions == region) < min_size:
                    choices[region] = min(
                        choices.get(region, (np.inf,)), (weight * apart**2 / faces, other)
                    )
        if not choices:
            return regions
        before = regions.copy()
        for region, (_, other) in choices.items():
            regions[regions == regions[before == region][0]] = regions[before == other][0]


def merge_heights(values, regions):
    """The running maximum of the merges' costs. A border is costed when it is moved or on top."""
    members = {region: values[regions == region] for region in np.unique(regions)}
    open_borders = borders(values, regions)
    degrees = {region: sum(region in pair for pair in open_borders) for region in members}

    def cost(pair):
        faces, steps = open_borders[pair]
        weight, apart = _contrast(*(members[region] for region in pair))
        texture = (1 + min(members[region].var(axis=0).sum() for region in pair)) ** 0.5
        return np.sqrt(weight * apart * (steps / faces) / (faces * texture))

    known, heights = {pair: cost(pair) for pair in open_borders}, []
    sides = {pair: pair for pair in open_borders}
    while known:
        pair = min(known, key=known.get)
        if cost(pair) > known[pair]:
            known[pair] = cost(pair)
            continue
        heights.append(cost(pair))
        kept, gone = sorted(sides[pair], key=degrees.get, reverse=True)
        members[kept] = np.concatenate([members[kept], members.pop(gone)])
        for old in [each for each in known if gone in each]:
            del known[old]
            border, other = open_borders.pop(old), sum(old) - gone
            if other != kept:
                new = tuple(sorted((kept, other)))
                if new not in open_borders:
                    degrees[kept] += 1
                    sides[new] = tuple(kept if side == gone else side for side in sides[old])
                open_borders[new] = open_borders.get(new, 0) + border
                known[new] = cost(new)
    return np.maximum.accumulate(heights)
