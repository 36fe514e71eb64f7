"""Muon (Jordan et al. 2024) for the hidden layers, and AdamW for the rest. A CUDA graph can replay a step."""

from typing import Any

import torch
from torch import Tensor, nn

from training.tensors import DEVICE

WEIGHT_DECAY = 0.04


class Optimizer:
    """PyTorch's own Muon takes one matrix at a time and a learning rate on the host. This one stacks equal shapes."""

    def __init__(self, model: nn.Module, hidden_weights: list[Tensor]) -> None:
        self.learning_rate, self._model = torch.zeros((), device=DEVICE), model
        shapes = dict.fromkeys(weight.shape for weight in hidden_weights)
        self._groups = [[weight for weight in hidden_weights if weight.shape == shape] for shape in shapes]
        self._momenta = [torch.zeros(len(group), *group[0].shape, device=DEVICE) for group in self._groups]
        others = [each for each in model.parameters() if not any(each is weight for weight in hidden_weights)]
        on_gpu = DEVICE == "cuda"
        self._adam = torch.optim.AdamW(
            others, self.learning_rate, (0.9, 0.99), weight_decay=0.02, capturable=on_gpu, fused=on_gpu
        )

    @torch.no_grad()
    def step(self) -> None:
        for group, momentum in zip(self._groups, self._momenta, strict=True):
            gradient = torch.stack([weight.grad for weight in group])
            update = gradient.lerp(momentum.lerp_(gradient, 0.05), 0.95)
            update = update / (update.norm(dim=(1, 2), keepdim=True) + 1e-7)
            for _ in range(5):  # Newton-Schulz iterations, toward an orthogonal matrix
                gram = update @ update.mT
                update = torch.baddbmm(
                    update, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), update, beta=3.4445
                )
            update = 0.2 * max(update.shape[1:]) ** 0.5 * update + WEIGHT_DECAY * torch.stack(group)
            torch._foreach_sub_(group, list(self.learning_rate * update))
        self._adam.step()
        self._model.zero_grad()

    def state_dict(self) -> dict[str, Any]:
        return {"momenta": self._momenta, "adam": self._adam.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._momenta = state["momenta"]
        self._adam.load_state_dict(state["adam"])
        self._adam.param_groups[0]["lr"] = self.learning_rate
