"""Array maths, one method a file."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from driftseal.detectors.kernels.classifier import DomainClassifier as DomainClassifier
    from driftseal.detectors.kernels.mmd import MMD as MMD
    from driftseal.detectors.neighbours.knn import KNN as KNN
    from driftseal.detectors.ranks.anderson_darling import AndersonDarling as AndersonDarling
    from driftseal.detectors.ranks.cvm import CVM as CVM
    from driftseal.detectors.ranks.ks import KS as KS

# Loaded on first use, so that one small detector does not bring in Numba and SciPy.
_HOMES = {
    "CVM": "ranks.cvm",
    "KNN": "neighbours.knn",
    "KS": "ranks.ks",
    "MMD": "kernels.mmd",
    "AndersonDarling": "ranks.anderson_darling",
    "DomainClassifier": "kernels.classifier",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
