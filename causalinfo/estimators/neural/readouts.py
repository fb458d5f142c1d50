"""IGGC and its relatives, from a model's derivatives."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from causalinfo.core.design import Design
from causalinfo.core.query import Columns
from causalinfo.estimators.neural.likelihoods import SCALE, Likelihood
from causalinfo.numerics.gram import Gram


class Derivatives(NamedTuple):
    """Of one target, by some inputs. The outputs are the mean (or log-odds, or log-rate) and any log-deviation."""

    slopes: Tensor
    """(output, ..., row): each output's derivative by each input."""
    information: Tensor
    """(output, row): the Fisher information of each output."""
    score: Tensor
    """(output, row): the log-likelihood's derivative by each output."""

    @classmethod
    def of(
        cls, slopes: Tensor, likelihood: Likelihood, output: Tensor, response: Tensor, dispersion: Tensor
    ) -> "Derivatives":
        """`output` is the first output, and `dispersion` a Gaussian's variance, or else 1."""
        information = [likelihood.information(output) / dispersion]
        score = [likelihood.score(output, response) / dispersion]
        if len(slopes) == 2:
            information.append(SCALE.information(output))
            score.append((response - output).square() / dispersion - 1)
        return cls(slopes, torch.stack(information), torch.stack(score))

    def fisher_matrix(self) -> Tensor:
        """Over the last axis of inputs, summed over rows."""
        return ((self.slopes * self._spread(self.information)) @ self.slopes.mT).sum(0)

    def fisher(self) -> Tensor:
        return (self.slopes.square() * self._spread(self.information)).sum(0)

    def flow(self) -> Tensor:
        """The log-likelihood's derivative by each input."""
        return (self.slopes * self._spread(self.score)).sum(0)

    def _spread(self, values: Tensor) -> Tensor:
        return values.reshape(len(values), *[1] * (self.slopes.ndim - 2), -1)


LOCAL: dict[str, Callable[[Derivatives], Tensor]] = {
    "fisher": Derivatives.fisher,
    "literal": lambda found: found.fisher().square(),
    "empirical": lambda found: found.flow().square(),
    "jacobian": lambda found: found.slopes[0].square(),
    "absolute": lambda found: torch.abs(found.slopes[0]),
}
"""Each read-out's value in each row."""


def input_precision(design: Design, columns: Columns) -> np.ndarray:
    """The inverse covariance of the columns, unbiased for what is left of one given the rest.

    It is NaN where the rows are too few to leave anything.
    """
    if (freedom := design.n_rows - len(columns)) < 2:
        return np.full((len(columns), len(columns)), np.nan)
    return np.linalg.inv(Gram(design, columns).matrix / freedom + 1e-13 * np.eye(len(columns)))


def in_nats(fisher: np.ndarray, precision: np.ndarray) -> np.ndarray:
    """½ ln(1 + tr(Fisher · Cov(inputs | the rest))), from both matrices' blocks for those inputs.

    For a linear Gaussian model this is the inputs' conditional mutual information with the target.
    """
    if np.isnan(precision).any():
        return np.full(fisher.shape[:-2], np.nan)
    return np.log1p(np.maximum(np.linalg.trace(np.linalg.solve(precision, fisher)), 0)) / 2
