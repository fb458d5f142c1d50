"""Smooth regression on a conditioning block, and the tests and kernel fits built on it.

Everything here works on plain arrays with one row per observation.
"""

from causalinfo.smooth.independence import FeatureTest
from causalinfo.smooth.regression import loo_residuals

__all__ = ["FeatureTest", "loo_residuals"]
