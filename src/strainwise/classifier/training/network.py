"""The network in PyTorch, for training and export."""

from collections.abc import Mapping
from typing import Self

import torch
from torch import Tensor, nn

from strainwise.classifier.network import lstm_layers
from strainwise.nn import LSTM
from strainwise.recording import Floats


class BiLSTM(nn.Module):
    """From `features[step, window, value]` to a logit for each state, and one for "late in its passage".

    `encoded` is the width of a dense layer ahead of the BiLSTM, or 0 for none.
    """

    mean: Tensor
    deviation: Tensor

    def __init__(
        self, width: int, encoded: int, layers: int, cells: int, states: int, dropout: float = 0.0
    ) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("deviation", torch.ones(width))
        self.encoder = nn.Linear(width, encoded) if encoded else None
        self.lstm = LSTM(encoded or width, cells, layers, dropout=dropout * (layers > 1), bidirectional=True)
        self.head = nn.Linear(2 * cells, states + 1)
        self.dropout = dropout
        for name, bias in self.lstm.named_parameters():
            if name.startswith("bias_hh"):  # forget gates start open
                nn.init.ones_(bias[cells : 2 * cells])

    @classmethod
    def holding(cls, weights: Mapping[str, Floats]) -> Self:
        layers = len(lstm_layers(weights))
        outputs, both_ways = weights["head.weight"].shape
        network = cls(
            len(weights["mean"]), len(weights.get("encoder.bias", ())), layers, both_ways // 2, outputs - 1
        )
        network.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
        return network.eval()

    def standardise(self, inputs: Floats) -> None:
        """Take the mean and the deviation from some `inputs[step, window, value]`."""
        deviation = inputs.std(axis=(0, 1), dtype=float)
        self.mean.copy_(torch.from_numpy(inputs.mean(axis=(0, 1), dtype=float)))
        self.deviation.copy_(torch.from_numpy(deviation.clip(0.01 * deviation.mean() or 1)))

    def arrays(self) -> dict[str, Floats]:
        return {name: tensor.numpy(force=True).copy() for name, tensor in self.state_dict().items()}

    def forward(self, features: Tensor) -> Tensor:
        x = (features - self.mean) / self.deviation
        if self.encoder:
            x = self.encoder(x).relu()
        x = self.lstm(x)[0]
        if self.training and self.dropout:  # one mask for a whole window
            x = x * nn.functional.dropout(torch.ones_like(x[0]), self.dropout)
        logits: Tensor = self.head(x)
        return logits
