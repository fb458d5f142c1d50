"""The published networks. Each maps (row, lag, channel), oldest lag first, to (row, target, output)."""

import copy
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.utils.parametrizations import weight_norm

from causalinfo.estimators.neural import models

Misfit = Callable[[Tensor], Tensor]
"""From a network's outputs to each target's mean loss, scaled so that a Gaussian's is its squared error."""


class Shape(NamedTuple):
    lags: int
    channels: int
    targets: int
    outputs: int


class Predictor(nn.Module):
    """What the training loop needs of a network."""

    stops_on_held_out = False

    def __init__(self, recipe: Any, shape: Shape) -> None:
        super().__init__()
        self.recipe, self.shape = recipe, shape

    def objective(self, past: Tensor, misfit: Misfit) -> Tensor:
        return misfit(self(past)).sum()

    def optimiser(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters(), self.recipe.rate)

    def shrink(self) -> None:
        """The proximal step that follows each gradient step."""

    def native(self, past: Tensor) -> Tensor | None:
        """(source, target): its own score, unless that is the Jacobian's."""
        return None


class JacobianPenalised(Predictor):
    def objective(self, past: Tensor, misfit: Misfit) -> Tensor:
        if not self.recipe.penalty:
            return misfit(self(past)).mean()
        # The penalty differentiates twice, which cuDNN's RNNs and the fused kernels of attention cannot.
        with torch.backends.cudnn.flags(enabled=False), sdpa_kernel(SDPBackend.MATH):
            outputs = self(past.requires_grad_())
        return misfit(outputs).mean() + self.recipe.penalty * self._norm(outputs[..., 0], past)

    def _norm(self, means: Tensor, past: Tensor) -> Tensor:
        """Half the squared Frobenius norm of the Jacobian, without bias, from one random direction a row."""
        direction = nn.functional.normalize(torch.randn_like(means), dim=1)
        return means.shape[1] * _pulled_back(means, past, direction).square().sum() / (2 * len(past))


class Residual(JacobianPenalised):
    def __init__(self, recipe: models.JRNGC, shape: Shape) -> None:
        super().__init__(recipe, shape)
        self.layers = nn.Sequential(
            nn.Flatten(),
            weight_norm(nn.Linear(shape.lags * shape.channels, recipe.hidden)),
            *(_Block(recipe) for _ in range(recipe.blocks)),
            nn.Linear(recipe.hidden, shape.targets * shape.outputs),
            nn.Unflatten(1, (shape.targets, shape.outputs)),
        )

    def forward(self, past: Tensor) -> Tensor:
        return self.layers(past)

    def _norm(self, means: Tensor, past: Tensor) -> Tensor:
        if self.recipe.norm == "frobenius":
            return super()._norm(means, past)
        directions = torch.eye(means.shape[1], device=means.device).unsqueeze(1).expand(-1, *means.shape)
        return torch.stack([_pulled_back(means, past, each).abs().sum() for each in directions]).sum() / len(
            past
        )


class _Block(nn.Module):
    def __init__(self, recipe: models.JRNGC) -> None:
        super().__init__()
        width, identity = recipe.hidden, isinstance(recipe, models.ResidualMLP)
        first, second = weight_norm(nn.Linear(width, width)), nn.Linear(width, width)
        layers = (first, second, nn.ReLU()) if identity else (first, nn.ReLU(), second)
        self.branch = nn.Sequential(*layers, nn.Dropout(recipe.dropout))
        self.skip = nn.Identity() if identity else nn.Linear(width, width)
        self.norm = nn.LayerNorm(width)

    def forward(self, hidden: Tensor) -> Tensor:
        return self.norm(self.skip(hidden) + self.branch(hidden))


class Wrapped(JacobianPenalised):
    """A copy of the user's module."""

    stops_on_held_out = True

    def __init__(self, recipe: models.Custom, shape: Shape) -> None:
        super().__init__(recipe, shape)
        self.module = copy.deepcopy(recipe.module).float()
        if not any(parameter.requires_grad for parameter in self.parameters()):
            raise ValueError("The module has no parameters to train. Pass one that has.")

    def forward(self, past: Tensor) -> Tensor:
        outputs, shape = self.module(past), self.shape
        wanted = (len(past), shape.channels, *[2] * (shape.outputs == 2))
        if (found := tuple(outputs.shape) if torch.is_tensor(outputs) else type(outputs)) != wanted:
            raise ValueError(
                f"The module gave {found} for an input of shape {tuple(past.shape)}, which is (row, lag, "
                f"channel). It must give a tensor of shape {wanted}."
            )
        return outputs.reshape(len(past), shape.channels, -1)[:, : shape.targets]


class GroupPenalised(Predictor):
    """A network for each target, trained by proximal gradient descent."""

    def groups(self) -> list[tuple[Tensor, tuple[int, ...]]]:
        """Views of the penalised weights, the smallest groups first, each with the axes that a group spans."""
        raise NotImplementedError

    def ridged(self) -> list[Tensor]:
        raise NotImplementedError

    def objective(self, past: Tensor, misfit: Misfit) -> Tensor:
        ridge = sum(weights.square().sum() for weights in self.ridged())
        norms = sum(
            torch.linalg.vector_norm(weights.detach(), dim=axes).sum() for weights, axes in self.groups()
        )
        return misfit(self(past)).sum() + self.recipe.ridge * ridge + self.recipe.penalty * norms

    def optimiser(self) -> torch.optim.Optimizer:
        return torch.optim.SGD(self.parameters(), self.recipe.rate)

    @torch.no_grad()
    def shrink(self) -> None:
        for weights, axes in self.groups():
            norms = torch.linalg.vector_norm(weights, dim=axes, keepdim=True).clamp(min=1e-20)
            weights.mul_((1 - self.recipe.rate * self.recipe.penalty / norms).clamp(min=0))


class ComponentMLP(GroupPenalised):
    def __init__(self, recipe: models.CMLP, shape: Shape) -> None:
        super().__init__(recipe, shape)
        inputs = shape.lags * shape.channels
        self.first = _uniform(inputs, shape.targets, recipe.hidden, shape.lags, shape.channels)
        self.first_bias = _uniform(inputs, shape.targets, recipe.hidden)
        self.last = _uniform(recipe.hidden, shape.targets, shape.outputs, recipe.hidden)
        self.last_bias = _uniform(recipe.hidden, shape.targets, shape.outputs, 1)

    def forward(self, past: Tensor) -> Tensor:
        hidden = torch.addmm(
            self.first_bias.view(-1, 1), self.first.flatten(2).flatten(0, 1), past.flatten(1).T
        )
        return (self.last @ hidden.relu_().unflatten(0, self.first_bias.shape) + self.last_bias).permute(
            2, 0, 1
        )

    def groups(self) -> list[tuple[Tensor, tuple[int, ...]]]:
        if self.recipe.groups == "hierarchical":
            return [(self.first[:, :, : oldest + 1], (1, 2)) for oldest in range(self.shape.lags)]
        return [(self.first, axes) for axes in [(1,), (1, 2)][self.recipe.groups == "group" :]]

    def ridged(self) -> list[Tensor]:
        return [self.last]

    def native(self, past: Tensor) -> Tensor:
        return torch.linalg.vector_norm(self.first, dim=(1, 2)).T


class ComponentLSTM(GroupPenalised):
    def __init__(self, recipe: models.CLSTM, shape: Shape) -> None:
        super().__init__(recipe, shape)
        self.cells = nn.ModuleList(
            nn.LSTM(shape.channels, recipe.hidden, batch_first=True) for _ in range(shape.targets)
        )
        self.last = _uniform(recipe.hidden, shape.targets, recipe.hidden, shape.outputs)
        self.last_bias = _uniform(recipe.hidden, shape.targets, 1, shape.outputs)

    def forward(self, past: Tensor) -> Tensor:
        hidden = torch.stack([cell(past)[0][:, -1] for cell in self.cells])
        return (hidden @ self.last + self.last_bias).transpose(0, 1)

    def groups(self) -> list[tuple[Tensor, tuple[int, ...]]]:
        return [(cell.get_parameter("weight_ih_l0"), (0,)) for cell in self.cells]

    def ridged(self) -> list[Tensor]:
        return [self.last, *(cell.get_parameter("weight_hh_l0") for cell in self.cells)]

    def native(self, past: Tensor) -> Tensor:
        return torch.stack(
            [torch.linalg.vector_norm(weights, dim=axes) for weights, axes in self.groups()], 1
        )


class Additive(Predictor):
    def __init__(self, recipe: models.NAVAR, shape: Shape) -> None:
        super().__init__(recipe, shape)
        self.first = _uniform(shape.lags, shape.channels, shape.lags, recipe.hidden)
        self.first_bias = _uniform(shape.lags, shape.channels, 1, recipe.hidden)
        self.last = _uniform(recipe.hidden, shape.channels, recipe.hidden, shape.targets * shape.outputs)
        self.last_bias = _uniform(recipe.hidden, shape.channels, 1, shape.targets * shape.outputs)
        self.bias = nn.Parameter(torch.zeros(shape.targets, shape.outputs))

    def forward(self, past: Tensor) -> Tensor:
        return self._contributions(past).sum(0) + self.bias

    def objective(self, past: Tensor, misfit: Misfit) -> Tensor:
        contributions = self._contributions(past)
        size = contributions.abs().sum() / (len(past) * self.shape.channels)
        return misfit(contributions.sum(0) + self.bias).mean() + self.recipe.penalty * size

    def optimiser(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters(), self.recipe.rate, weight_decay=self.recipe.decay)

    def native(self, past: Tensor) -> Tensor:
        return self._contributions(past)[..., 0].std(1)

    def _contributions(self, past: Tensor) -> Tensor:
        """(source, row, target, output)."""
        hidden = torch.baddbmm(self.first_bias, past.permute(2, 0, 1), self.first).relu()
        hidden = nn.functional.dropout(hidden, self.recipe.dropout, self.training)
        return torch.baddbmm(self.last_bias, hidden, self.last).unflatten(-1, self.bias.shape)


class Attentive(Predictor):
    def __init__(self, recipe: models.TCDF, shape: Shape) -> None:
        super().__init__(recipe, shape)
        pairs = shape.targets, shape.channels
        self.attention = nn.Parameter(torch.ones(pairs))
        self.kernels = nn.Parameter(0.1 * torch.randn(*pairs, shape.lags))
        self.kernel_bias = _uniform(shape.lags, *pairs)
        self.leak = nn.Parameter(torch.full(pairs, 0.25))
        self.mix = _uniform(shape.channels, *pairs, shape.outputs)
        self.bias = _uniform(shape.channels, shape.targets, shape.outputs)

    def forward(self, past: Tensor) -> Tensor:
        kernels = self.kernels * self.attention.softmax(1).unsqueeze(-1)
        filtered = torch.einsum("rls,tsl->rts", past, kernels) + self.kernel_bias
        return (
            torch.einsum("rts,tso->rto", torch.where(filtered > 0, filtered, self.leak * filtered), self.mix)
            + self.bias
        )

    def native(self, past: Tensor) -> Tensor:
        return self.attention.T


ARCHITECTURES: dict[str, type[Predictor]] = {
    models.JRNGC.name: Residual,
    models.ResidualMLP.name: Residual,
    models.CMLP.name: ComponentMLP,
    models.CLSTM.name: ComponentLSTM,
    models.NAVAR.name: Additive,
    models.TCDF.name: Attentive,
    models.Custom.name: Wrapped,
}


def _uniform(fan_in: int, *shape: int) -> nn.Parameter:
    """As torch initialises a linear layer."""
    return nn.Parameter((2 * torch.rand(shape) - 1) / fan_in**0.5)


def _pulled_back(outputs: Tensor, inputs: Tensor, direction: Tensor) -> Tensor:
    return torch.autograd.grad(outputs, inputs, direction, create_graph=True)[0]
