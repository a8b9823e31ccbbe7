"""Forward plus backward against `torch.nn.LSTM`, each at its best PyTorch thread count."""

import itertools
import os
import statistics

import torch
from timing import best_seconds

from strainwise.nn import LSTM

INPUTS = 8


def seconds(model: torch.nn.LSTM, x: torch.Tensor, dy: torch.Tensor) -> float:
    def step() -> None:
        model.zero_grad()
        model(x)[0].backward(dy)

    times = []
    for threads in range(1, (os.cpu_count() or 1) + 1):
        torch.set_num_threads(threads)
        times.append(best_seconds(step, repeats=max(2, min(30, 3_000_000 // dy.numel()))))
    return min(times)


def main() -> None:
    ratios = []
    print("batch steps cells layers directions  PyTorch ms   ours ms  ratio")
    for batch, steps, cells, layers, directions in itertools.product(
        (16, 128), (64, 512), (16, 50, 128), (1, 2), (1, 2)
    ):
        x, dy = torch.randn(steps, batch, INPUTS), torch.randn(steps, batch, cells * directions)
        theirs, ours = (
            seconds(kind(INPUTS, cells, layers, bidirectional=directions == 2), x, dy)
            for kind in (torch.nn.LSTM, LSTM)
        )
        ratios.append(theirs / ours)
        shape = f"{batch:5} {steps:5} {cells:5} {layers:6} {directions:10}"
        print(f"{shape} {theirs * 1e3:11.2f} {ours * 1e3:9.2f} {ratios[-1]:6.2f}")
    print(f"geometric mean {statistics.geometric_mean(ratios):.2f}, worst {min(ratios):.2f}")


if __name__ == "__main__":
    main()
