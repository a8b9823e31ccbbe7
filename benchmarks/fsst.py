"""The FSST against ssqueezepy's `ssq_stft`, with the same window, hop and (single) precision."""

from functools import partial

import numba
import numpy as np
from scipy.signal import get_window
from ssqueezepy import ssq_stft
from timing import best_seconds

from strainwise import fsst

RATE = 100.0


def main() -> None:
    print(f"threads: {numba.config.NUMBA_NUM_THREADS}")
    print(f"{'samples':>9} {'window':>6} {'hop':>4} {'ours, ms':>9} {'ssqueezepy, ms':>15} {'ratio':>6}")
    for samples, window, hop in [(2_000, 128, 1), (100_000, 128, 1), (100_000, 256, 1), (1_000_000, 128, 8)]:
        signal = np.random.default_rng(0).standard_normal(samples).astype(np.float32)
        kaiser = get_window(("kaiser", 10), window)
        ours = best_seconds(partial(fsst, signal, RATE, window, hop))
        theirs = best_seconds(partial(ssq_stft, signal, kaiser, n_fft=window, hop_len=hop, fs=RATE), 3)
        print(f"{samples:9} {window:6} {hop:4} {ours * 1e3:9.2f} {theirs * 1e3:15.2f} {theirs / ours:6.1f}")


if __name__ == "__main__":
    main()
