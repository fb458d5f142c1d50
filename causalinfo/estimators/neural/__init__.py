"""The neural estimator, its networks, and the read-outs of IGGC.

Only `estimator`, `models` and `responses` may be imported without loading torch.
"""

from causalinfo.estimators.neural import models as models
