"""The gated update that SR-GNN, TAGNN and FGNN share."""

import torch
from torch import Tensor, nn

KEEP_BIAS = 3.0


class GruCell(nn.Module):
    """`nn.GRUCell`'s equations, for any leading dimensions and in operators that GPUs all run."""

    def __init__(self, input_width: int, width: int) -> None:
        super().__init__()
        self.of_input = nn.Linear(input_width, 3 * width)
        self.of_state = nn.Linear(width, 3 * width)
        with torch.no_grad():
            self.of_input.bias.zero_()
            self.of_state.bias.zero_()
            # The components of a unit vector are small: an open gate would drown them at first.
            self.of_state.bias[width : 2 * width] = KEEP_BIAS

    def forward(self, inputs: Tensor, state: Tensor) -> Tensor:
        width = state.shape[-1]
        input_gates, input_new = self.of_input(inputs).split([2 * width, width], -1)
        state_gates, state_new = self.of_state(state).split([2 * width, width], -1)
        reset, keep = torch.sigmoid(input_gates + state_gates).split([width, width], -1)
        new = torch.tanh(input_new + reset * state_new)
        updated: Tensor = new + keep * (state - new)
        return updated
