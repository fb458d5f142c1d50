"""The one loop that trains every published network and the user's own."""

import copy
import itertools
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from causalinfo.core.design import Selection
from causalinfo.data.errors import DataError
from causalinfo.estimators.neural.architectures import ARCHITECTURES, Predictor, Shape
from causalinfo.estimators.neural.fitted import Fitted, Window
from causalinfo.estimators.neural.likelihoods import OF_THE_MEAN, SCALE, Likelihood
from causalinfo.estimators.neural.models import Recipe
from causalinfo.estimators.neural.readouts import Derivatives
from causalinfo.estimators.neural.runtime import seeded
from causalinfo.estimators.neural.sparse import FIRST_INPUT

_STEPS_PER_CHECK = 50
_CELLS_TO_KEEP = 2**24
_ROWS_TO_JUDGE = 8192


class Batch(NamedTuple):
    past: Tensor
    """(row, lag, channel), oldest lag first."""
    response: Tensor
    """(row, target)."""


class FittedRecipe(Fitted):
    def __init__(self, window: Window, recipe: Recipe, member: int) -> None:
        table, self.window, self.order, self._recipe = window.table, window, window.lags[-1], recipe
        names = list(table.likelihoods.values())
        self._likelihoods = [OF_THE_MEAN[name] for name in names]
        self._groups = {
            each: table.tensor(np.array([other is each for other in self._likelihoods]))
            for each in dict.fromkeys(self._likelihoods)
        }
        self._generator = table.run.generator("recipe", member)
        self._n_training = table.design.n_rows - max(round(recipe.held_out * table.design.n_rows), 2)
        self._held_out = self._batch(_thinned(self._n_training, table.design.n_rows))
        self.n_held_out = len(self._held_out.past)
        shape = Shape(len(window.lags), window.n_channels, window.n_targets, 1 + ("heteroscedastic" in names))
        with seeded(int(self._generator.integers(2**63)), table.device), torch.enable_grad():
            self._network: Predictor = ARCHITECTURES[recipe.name](recipe, shape).to(table.device)
            self._steps = self._train()
        self._network.eval().requires_grad_(False)
        self._judge()

    def derivatives(self, rows: slice) -> Iterator[tuple[Tensor, Derivatives]]:
        past, responses = self._batch(rows)
        sources = torch.arange(self.window.n_channels, device=past.device)
        # cuDNN differentiates RNNs only in training.
        with torch.enable_grad(), torch.backends.cudnn.flags(enabled=False):
            outputs = self._network(past.requires_grad_())
            totals = [output.sum() for output in outputs.flatten(1).T]
        outputs, per_target = outputs.detach().double(), outputs.shape[-1]
        for target, likelihood in enumerate(self._likelihoods):
            own = totals[target * per_target : (target + 1) * per_target]
            slopes = torch.stack([torch.autograd.grad(total, past, retain_graph=True)[0] for total in own])
            output, dispersion = outputs[:, target, 0], self._dispersion(outputs, target)
            slopes = slopes.flip(2).permute(0, 3, 2, 1).double()
            yield (
                sources,
                Derivatives.of(slopes, likelihood, output, responses[:, target].double(), dispersion),
            )

    def native(self) -> np.ndarray | None:
        score = self._network.native(self._batch(_thinned(0, self._n_training)).past)
        return None if score is None else score.double().cpu().numpy()

    def diagnostics(self) -> dict[str, np.ndarray]:
        return {"steps": np.full(self.window.n_targets, self._steps)}

    def _train(self) -> int:
        """Returns the steps taken."""
        network, recipe, optimiser = self._network, self._recipe, self._network.optimiser()
        least, best_step, best_state = np.inf, 0, None
        steps = self.window.table.run.track(
            range(1, recipe.steps + 1), recipe.steps, f"training {recipe.name}"
        )
        for step, batch in zip(steps, self._batches(), strict=False):
            optimiser.zero_grad()
            objective = network.train().objective(batch.past.detach(), partial(self._misfit, batch.response))
            objective.backward()
            optimiser.step()
            network.shrink()
            if step % _STEPS_PER_CHECK and step < recipe.steps:
                continue
            if (loss := self._watched(objective, step)) < least:
                least, best_step = loss, step
                best_state = copy.deepcopy(network.state_dict()) if network.stops_on_held_out else None
            elif recipe.patience and step - best_step >= recipe.patience:
                break
        if best_state:
            network.load_state_dict(best_state)
        return step

    @torch.no_grad()
    def _watched(self, objective: Tensor, step: int) -> float:
        """The loss that decides when to stop."""
        if not objective.isfinite():
            raise DataError(
                f"The {self._recipe.name} model diverged: its loss is {objective.item()} by step {step}. Lower its "
                f"rate, which is {self._recipe.rate:g}, or use the default model."
            )
        if not self._network.stops_on_held_out:
            return objective.item()
        return self._misfit(self._held_out.response, self._network.eval()(self._held_out.past)).mean().item()

    def _misfit(self, response: Tensor, outputs: Tensor) -> Tensor:
        if outputs.shape[-1] == 2:
            return 2 * SCALE.loss(outputs[..., 1], (response - outputs[..., 0]).square()).mean(0)
        if len(self._groups) == 1:
            return 2 * self._likelihoods[0].loss(outputs[..., 0], response).mean(0)
        losses = [each.loss(outputs[:, own, 0], response[:, own]) for each, own in self._groups.items()]
        return 2 * torch.cat(losses, 1).mean(0)

    def _judge(self) -> None:
        """Each target's variance, and its gain over a constant, in the held-out rows."""
        outputs, responses = self._network(self._held_out.past).double(), self._held_out.response.double()
        means = self._batch(_thinned(0, self._n_training)).response.double().mean(0)
        columns = zip(self._likelihoods, outputs[..., 0].T, responses.T, strict=True)
        self._variances = [
            likelihood.dispersion(output, response) for likelihood, output, response in columns
        ]
        gains = []
        for target, likelihood in enumerate(self._likelihoods):
            response = responses[:, target]
            surprise = likelihood.surprise(outputs[:, target, 0], response, self._dispersion(outputs, target))
            gains.append((_constant_surprise(likelihood, means[target], response) - surprise).mean().item())
        self.gain = np.nan_to_num(gains, nan=-np.inf)

    def _dispersion(self, outputs: Tensor, target: int) -> Tensor:
        return SCALE.variance(outputs[:, target, 1]) if outputs.shape[-1] == 2 else self._variances[target]

    def _batches(self) -> Iterator[Batch]:
        """Endless. Long data is read from the design batch by batch, and so is never held whole."""
        n_rows, size = self._n_training, self._recipe.batch
        if n_rows <= size:
            return itertools.repeat(self._batch(slice(n_rows)))
        epochs = (self._generator.permutation(n_rows) for _ in itertools.count())
        picks = (np.sort(rows) for epoch in epochs for rows in np.array_split(epoch, -(-n_rows // size)))
        if n_rows * self.window.table.width > _CELLS_TO_KEEP:
            return map(self._batch, picks)
        whole = self._batch(slice(n_rows))
        return (
            Batch(whole.past[rows], whole.response[rows]) for rows in map(self.window.table.tensor, picks)
        )

    def _batch(self, rows: Selection) -> Batch:
        table, lags, n_targets = self.window
        inputs = table.read(rows)[FIRST_INPUT : FIRST_INPUT + len(table.columns)].float()
        past = inputs.unflatten(0, (-1, len(lags))).flip(1).permute(2, 1, 0).contiguous()
        return Batch(
            past, torch.stack([table.response(target, rows) for target in range(n_targets)], 1).float()
        )


def _constant_surprise(likelihood: Likelihood, mean: Tensor, response: Tensor) -> Tensor:
    output = likelihood.link(mean).expand_as(response)
    return likelihood.surprise(output, response, likelihood.dispersion(output, response))


def _thinned(start: int, stop: int) -> slice:
    return slice(start, stop, -(-(stop - start) // _ROWS_TO_JUDGE))
