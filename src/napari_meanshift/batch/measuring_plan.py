"""For an operation with a measurement of its own: what that takes, and its estimates.

None of it decides the labels, so a rerun with other such options only measures again.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from napari_meanshift.batch.settings import Named, Settings, as_path, take_named
from napari_meanshift.core.image import Image
from napari_meanshift.core.operation import Measurement
from napari_meanshift.core.parameters import Parameters, Values

if TYPE_CHECKING:
    from napari_meanshift.batch.jobs import Job


@dataclass(frozen=True)
class MeasuringPlan:
    measurement: Measurement
    named: dict[str, Named]
    """The further inputs that only the tables need. Each gets a table of its own."""
    settings: Settings[Parameters]

    @classmethod
    def take(cls, measurement: Measurement, options: Values) -> "MeasuringPlan":
        """Remove its options, but for `params`, which the operation may need too."""
        finder, params = measurement.finder, options.pop("params", None)
        if params is not None:
            from napari_meanshift.io.record_files import read_record

            record = read_record(as_path("params", params))
            recorded = isinstance(record, dict) and record.get("parameters")
            if isinstance(recorded, dict) and recorded.keys() >= set(finder.parameters.settings()):
                options["params"] = params
        settings = Settings.take(finder.parameters, options)
        options["params"] = params
        return cls(measurement, take_named(options, finder.further_inputs), settings)

    def check(self, image: Image, inputs: Mapping[str, Image | int]) -> None:
        """Refuse what does not fit the image, such as a length whose unit it lacks."""
        self.measurement.finder.check(image.with_inputs(**{k: inputs[k] for k in self.named}))
        self.settings.on(image)

    def searched(self, job: "Job") -> Image | None:
        """A job's image with the channels picked in which there is something to find, if any."""
        own = {name: job.inputs[name] for name in self.named}
        channels = {name: x for name, x in own.items() if isinstance(x, int)}
        if job.image is None or not channels:
            return None
        return replace(job.image, picked=tuple(channels.values()), channel_inputs=channels)

    def asked(self, job: "Job") -> Values:
        """The options on which a job's estimates depend."""
        image = self.searched(job)
        return {**self.settings.essentials(), **(image.channel_inputs if image else {})}
