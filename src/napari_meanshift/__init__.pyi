from .api.classifying import classify_regions as classify_regions
from .api.classifying import fit_classes as fit_classes
from .api.classifying import paint_classes as paint_classes
from .api.clustering import ClusterEvidence as ClusterEvidence
from .api.clustering import cluster_tracks as cluster_tracks
from .api.estimating import estimate_parameters as estimate_parameters
from .api.filtering import filter_image as filter_image
from .api.filtering import find_modes as find_modes
from .api.following import follow_points as follow_points
from .api.measuring import count_regions as count_regions
from .api.measuring import join_tables as join_tables
from .api.measuring import measure_regions as measure_regions
from .api.measuring import paint_means as paint_means
from .api.objects import diameter_at as diameter_at
from .api.objects import estimate_object_parameters as estimate_object_parameters
from .api.objects import segment_objects as segment_objects
from .api.seeds import label_centres as label_centres
from .api.segmenting import segment as segment
from .api.segmenting import segment_tree as segment_tree
from .api.tree import RegionTree as RegionTree
from .errors import InputError as InputError
from .io.images import open_image as open_image
from .io.tracks import read_tracks as read_tracks
from .motion.rssc import RSSC as RSSC
from .objects.classes import RegionClasses as RegionClasses

__version__: str
