"""Terms that are followed through each trial: its level, its drift, its season, the phase of a hum, and its gain.

Each sample loses only what the samples before it tell of these (Brown, Durbin and Evans, 1975). Subtracting a fit
to the whole trial would leak the future into the past, and reverse links would appear (Nickell, 1981).
"""

from typing import NamedTuple

import numpy as np

WINDOW = 512  # samples over which a hum keeps its phase


class Recursive(NamedTuple):
    degree: int = -1  # 0 for a level, 1 for a drift too, and 2 for a bend
    lines: tuple[float, ...] = ()  # in cycles a sample
    period: int = 1  # of a season with a mean for each phase
    responses: tuple[tuple[float, ...], ...] = ()  # (shape, time): evoked ones, whose gain varies

    @property
    def size(self) -> int:
        return self.degree + 2 * len(self.lines) + self.period + len(self.responses)

    def residuals(
        self, values: np.ndarray, valid: np.ndarray, time: np.ndarray, *, backwards: bool = False
    ) -> np.ndarray:
        """(sample,): NaN where too few samples came before to tell; or `backwards`, too few come after."""
        from causalinfo.core.givens import recursive_residuals  # loads numba

        steps = np.arange(time.max() + 1)
        angles = 2 * np.pi * np.outer(steps, self.lines)
        powers = (steps[:, None] / len(steps)) ** np.arange(self.degree + 1)
        phases = np.eye(self.period)[steps % self.period]
        basis = np.hstack([powers, phases[:, 1:] - phases[:, :1], np.cos(angles), np.sin(angles)])
        basis = np.column_stack([basis, *(np.resize(each, len(steps)) for each in self.responses)])
        forgetting = 1 - 1 / WINDOW if self.lines and len(steps) > 2 * WINDOW else 1.0
        order = slice(None, None, -1 if backwards else 1)
        trial = np.cumsum(time == 0)
        by_sample = (np.ascontiguousarray(each[order]) for each in (values, valid, trial, time))
        return recursive_residuals(*by_sample, basis, forgetting)[order]
