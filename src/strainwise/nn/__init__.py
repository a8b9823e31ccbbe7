"""The fused LSTM and the one training loop. Only `kernel` and `layer` work without PyTorch."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from strainwise.nn.lstm import LSTM

__all__ = ["LSTM"]


def __getattr__(name: str) -> Any:
    if name != "LSTM":
        raise AttributeError(f"module 'strainwise.nn' has no attribute {name!r}")
    from strainwise.nn.lstm import LSTM

    return LSTM
