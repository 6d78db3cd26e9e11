from .core.errors import InputError as InputError
from .filtering.filter_api import filter_image as filter_image
from .filtering.filter_api import find_modes as find_modes
from .follow.follow_api import follow_points as follow_points
from .follow.seeds import label_centres as label_centres
from .io.opening import open_image as open_image
from .io.track_files import read_tracks as read_tracks
from .measure.class_api import classify_regions as classify_regions
from .measure.class_api import fit_classes as fit_classes
from .measure.class_api import paint_classes as paint_classes
from .measure.classes import RegionClasses as RegionClasses
from .measure.measure_api import count_regions as count_regions
from .measure.measure_api import join_tables as join_tables
from .measure.measure_api import measure_regions as measure_regions
from .measure.measure_api import paint_means as paint_means
from .motion.cluster_api import ClusterEvidence as ClusterEvidence
from .motion.cluster_api import cluster_tracks as cluster_tracks
from .motion.rssc import RSSC as RSSC
from .objects.object_api import diameter_at as diameter_at
from .objects.object_api import estimate_object_parameters as estimate_object_parameters
from .objects.object_api import segment_objects as segment_objects
from .regions.estimating import estimate_parameters as estimate_parameters
from .regions.segment_api import segment as segment
from .regions.segment_api import segment_tree as segment_tree
from .regions.tree import RegionTree as RegionTree

__version__: str
