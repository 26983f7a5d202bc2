"""An optimiser that needs far fewer steps than Adam, and whose steps cost little on matrices as small as ours.

It is Adam in a turned frame: that of the principal axes of each matrix's gradients, by row and by column.

(N. Vyas and others, "SOAP: improving and stabilizing Shampoo using Adam", arXiv:2409.11321, 2024.)
"""

from collections.abc import Iterable

import torch
from torch import Tensor

MOMENTUM, MEMORY = 0.9, 0.98  # of the gradient, and of its squares
DECAY = 0.04
MAX_TURNED = 200  # a longer side keeps its own axes: finding better ones would take longer than it saves
STEPS_PER_TURN = 10


class Soap(torch.optim.Optimizer):
    def __init__(self, weights: Iterable[Tensor]) -> None:
        """A vector is taken as a matrix of one column."""
        super().__init__(weights, {"n_steps": 0})
        for weight in self.param_groups[0]["params"]:
            matrix = weight.view(len(weight), -1)
            sides = {side: size for side, size in enumerate(matrix.shape) if weight.ndim == 2 and size <= MAX_TURNED}
            self.state[weight] = {
                "mean": torch.zeros_like(matrix),
                "power": torch.zeros_like(matrix),
                "spreads": {side: torch.zeros(size, size) for side, size in sides.items()},
                "axes": {side: torch.eye(size) for side, size in sides.items()},
            }

    @torch.no_grad()
    def descend(self, rate: float) -> None:
        group = self.param_groups[0]
        group["n_steps"] += 1
        for weight in group["params"]:
            state, slope = self.state[weight], weight.grad.view(len(weight), -1)
            mean, power, axes = state["mean"], state["power"], state["axes"]
            mean.lerp_(slope, 1 - MOMENTUM)
            power.lerp_(turned(slope, axes) ** 2, max(1 - MEMORY, 1 / group["n_steps"]))
            step = turned(turned(mean, axes) / (power.sqrt() + 1e-10), {side: a.T for side, a in axes.items()})
            weight.mul_(1 - rate * DECAY).sub_(step.view_as(weight), alpha=rate)
            for side, spread in state["spreads"].items():
                rows = slope.T if side else slope
                spread.addmm_(rows, rows.T, beta=MEMORY, alpha=1 - MEMORY)
                if group["n_steps"] % STEPS_PER_TURN == 1:
                    new = principal_axes(spread)
                    power.copy_(turned(power, {side: (axes[side].T @ new) ** 2}))
                    axes[side] = new


def turned(matrix: Tensor, axes: dict[int, Tensor]) -> Tensor:
    """`axes` holds new axes as columns: under 0 for the matrix's rows, and under 1 for its columns."""
    for side, columns in axes.items():
        matrix = matrix @ columns if side else columns.T @ matrix
    return matrix


def principal_axes(spread: Tensor) -> Tensor:
    loaded = spread.double() / (spread.trace() + 1e-30) + 1e-9 * torch.eye(len(spread))
    return torch.linalg.eigh(loaded)[1].float()
