"""Neural networks that predict a channel's present, their training, and the read-outs of IGGC.

Only `models` and `responses` may be imported without loading torch.
"""

from causalinfo.nets import models as models
