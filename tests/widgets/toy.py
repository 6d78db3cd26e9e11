"""All that a contributor writes to get a function, a command, a batch and a panel."""

from typing import ClassVar

import numpy as np

from napari_meanshift.core.calls import Call
from napari_meanshift.core.operation import Operation
from napari_meanshift.core.parameters import Parameters, parameter
from napari_meanshift.core.result import Tiles
from napari_meanshift.io.delivering import run_operation
from napari_meanshift.tiling.chunks import tile_grid


class BrightParameters(Parameters):
    cutoff: float | None = parameter(None, quantity="contrast", span=(0.1, 1), estimated_from=())
    """Pixels above this value are bright."""


class Bright(Operation[BrightParameters]):
    """Keep the bright part of each cell."""

    name = command = function = "bright"
    parameters = BrightParameters
    joins_channels = False
    further_inputs: ClassVar = {"cells": "The labels whose bright parts are kept."}

    def estimate(self, images, given, context):
        return given.filled(cutoff=np.mean([image.data.mean().compute() for image in images]))

    def tiles(self, image, parameters, context):
        def call(box):
            return Call(keep, image.read(box), image.read_beside("cells", box), parameters.cutoff)

        return Tiles(tile_grid(image, context), call, np.dtype(np.uint32))


def keep(patch, cells, cutoff):
    return (cells * (patch.usable() & (patch.values[0] > cutoff))).astype(np.uint32)


def bright(image, cutoff=None, out=None, **keywords):
    return run_operation(Bright(), locals())
