"""Statistical tests and distances on plain arrays, one method a file."""

from typing import TYPE_CHECKING

from driftseal_client.lazy import on_first_use

if TYPE_CHECKING:
    from driftseal.detectors.kernels.classifier import DomainClassifier as DomainClassifier
    from driftseal.detectors.kernels.mmd import MMD as MMD
    from driftseal.detectors.kernels.topics import NewTopics as NewTopics
    from driftseal.detectors.neighbours.knn import KNN as KNN
    from driftseal.detectors.ranks.anderson_darling import AndersonDarling as AndersonDarling
    from driftseal.detectors.ranks.cvm import CVM as CVM
    from driftseal.detectors.ranks.ks import KS as KS

# Loaded on first use, so that one small detector does not bring in SciPy.
_MODULES = {
    "CVM": "ranks.cvm",
    "KNN": "neighbours.knn",
    "KS": "ranks.ks",
    "MMD": "kernels.mmd",
    "AndersonDarling": "ranks.anderson_darling",
    "DomainClassifier": "kernels.classifier",
    "NewTopics": "kernels.topics",
}
__all__ = list(_MODULES)
__getattr__ = on_first_use(__name__, _MODULES)
