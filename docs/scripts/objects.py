"""Make docs/images/objects.png. Run with `python docs/scripts/objects.py`."""

from pathlib import Path

import numpy as np
from PIL import Image
from skimage.color import label2rgb
from skimage.exposure import rescale_intensity

import napari_meanshift as ms
from napari_meanshift.samples.images import nuclei_2d

image = nuclei_2d().image
grey = np.sqrt(rescale_intensity(image, out_range=(0.0, 1.0)))
panels = [np.dstack([grey] * 3), label2rgb(ms.segment_objects(image), grey, alpha=0.4)]
picture = Image.fromarray(np.uint8(255 * np.hstack(panels)[:320].clip(0, 1)))
picture = picture.quantize(128, Image.Quantize.FASTOCTREE)
picture.save(Path(__file__).parents[1] / "images" / "objects.png", optimize=True)
