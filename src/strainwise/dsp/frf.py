"""Frequency response matrices by the H1 estimator."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from strainwise.dsp.fir import Blocks, Complexes, Fir
from strainwise.recording import Floats

Operator = Callable[[Floats], Floats]


def cross_spectra(runs: Sequence[Floats], length: int) -> Complexes:
    """Welch's estimate `S[frequency, a, b]` of `A conj(B)`, from half-overlapping Hann windows.

    No window crosses from one run to the next, and a run shorter than `length` gets a shorter window. White
    noise of variance 1 gives 1.
    """
    channels = runs[0].shape[1]
    total, energy = np.zeros((length // 2 + 1, channels, channels), complex), 0.0
    for run in runs:
        size = min(length, len(run))
        window = (np.hanning(size + 1)[:-1] if size > 1 else np.ones(1)).astype(run.dtype)
        frames = sliding_window_view(run, size, axis=0)[:: max(1, size // 2)]
        energy += len(frames) * float(window @ window)
        batch = max(64, 2**17 // (length * channels))  # stays in the cache
        for first in range(0, len(frames), batch):
            spectra = fft.rfft(np.multiply(frames[first : first + batch], window, order="C"), length)
            by_frequency = np.ascontiguousarray(spectra.transpose(2, 1, 0))
            total += by_frequency @ by_frequency.conj().transpose(0, 2, 1)
    return np.asarray(total / energy, complex)


def power_spectra(runs: Sequence[Floats], length: int) -> Floats:
    """`P[frequency, channel]`, scaled like `cross_spectra`."""
    return cross_spectra(runs, length).diagonal(axis1=1, axis2=2).real


@dataclass(frozen=True, eq=False)
class H1:
    """`response[frequency, output, input]` and each output's multiple coherence, on a `rfft` grid."""

    response: Complexes
    coherence: Floats

    def fir(self) -> Fir:
        """The impulse response, centred so that it reaches as far ahead as back."""
        taps = fft.irfft(self.response, axis=0)
        return Fir(np.roll(taps, len(taps) // 2, axis=0), len(taps) // 2)


def h1(runs: Sequence[Floats], inputs: int, length: int, ridge: float = 1e-6) -> H1:
    """Estimate from runs whose first `inputs` columns are the inputs, and the rest the outputs.

    `ridge` is a noise floor relative to each input's mean power. It shares the response among correlated
    inputs, and takes it to zero in bands that were not excited.
    """
    spectra = cross_spectra(runs, length)
    response = spectra[:, inputs:, :inputs] @ _inverse(spectra[:, :inputs, :inputs], ridge)
    explained = (response * spectra[:, inputs:, :inputs].conj()).sum(2).real
    power = spectra[:, inputs:, inputs:].diagonal(axis1=1, axis2=2).real
    return H1(response, np.clip(explained / np.maximum(power, 1e-300), 0, 1))


def refined_h1(
    x: Sequence[Floats],
    y: Sequence[Floats],
    used: Sequence[Floats],
    length: int,
    lead: int,
    ridge: float,
    held: bool = True,
) -> Fir:
    """Fit `length` taps to the `used` samples: H1, then H1 of what is left, until little is.

    That converges on the regularised least-squares filter. It removes the bias of H1's window, and gives
    the best one-sided filter, which cutting off half of H1's does not. Distant taps are penalised most.
    Beyond a run its inputs are `held` at their end values, or else are zero.
    """
    blocks = Blocks(_joined(x, (length - 1 - lead, lead), "edge" if held else "constant"), length)
    weight = _joined([u[:, None] for u in used], (0, length - 1), "constant")[: blocks.count]
    share = (weight / weight.sum()).astype(blocks.dtype)
    target = np.asfortranarray(_joined(y, (0, length - 1), "constant")[: blocks.count])
    delays = np.arange(length) - lead
    # A window would smear the differences between the runs' means, so those go into 0 Hz as they are.
    means, sizes = np.array([run.mean(0, dtype=float) for run in x]), [len(run) for run in x]
    spectra = cross_spectra([run - run.mean(0) for run in x], 2 * length)
    floor = ridge * np.maximum(spectra.diagonal(axis1=1, axis2=2).real.mean(0), 1e-6)
    spectra[0] += 2 * length * np.cov(means, rowvar=False, bias=True, aweights=sizes)
    penalty = floor * np.exp(4 * np.abs(delays) / np.where(delays < 0, lead, length - lead))[:, None, None]
    inverse = np.linalg.inv(spectra + 5 * np.diag(floor))

    def by_frequency(taps: Floats, matrix: Complexes) -> Floats:
        return np.asarray(fft.irfft(fft.rfft(taps, 2 * length, axis=0) @ matrix, axis=0)[:length])

    def correlated(signal: Floats) -> Floats:
        return blocks.correlate((signal - share.T @ signal) * share)

    def h1_of(correlations: Floats) -> Floats:
        """Divide by the input spectra, among the filters that have only these taps."""
        normal, guess = partial(by_frequency, matrix=spectra), partial(by_frequency, matrix=inverse)
        return _solve(lambda taps: normal(taps) + penalty * taps, correlations, guess, 60, 1e-4)

    def exact(taps: Floats) -> Floats:
        return np.asarray(correlated(blocks.convolve(blocks.transform(taps))) + penalty * taps)

    taps = _solve(exact, correlated(target), h1_of, 8, 1e-7)
    return Fir(taps, lead, (share.T @ (target - blocks.convolve(blocks.transform(taps))))[0].astype(float))


def _solve(matrix: Operator, right: Floats, guess: Operator, iterations: int, tolerance: float) -> Floats:
    """Conjugate gradients for all outputs at once, in the flexible form that allows an inexact `guess`."""
    solution, left, direction, image = np.zeros_like(right), right, np.zeros_like(right), np.zeros_like(right)
    gained = np.zeros((right.shape[1], 1))
    for _ in range(iterations):
        step = guess(left)
        direction = step - _dot(step, image) / (_dot(direction, image) + 1e-300) * direction
        image = matrix(direction)
        size = _dot(direction, left) / (_dot(direction, image) + 1e-300)
        gain = size * _dot(direction, left)
        solution, left, gained = solution + size * direction, left - size * image, gained + gain
        if np.all(gain <= tolerance * gained):
            break
    return solution


def _inverse(spectra: Complexes, ridge: float) -> Complexes:
    power = spectra.diagonal(axis1=1, axis2=2).real.mean(0)
    return np.linalg.inv(spectra + np.diag(ridge * np.where(power > 0, power, 1)))


def _joined(runs: Sequence[Floats], padding: tuple[int, int], mode: str) -> Floats:
    """Runs end to end, with enough padding that no tap reaches from one into the next."""
    return np.concatenate([np.pad(run, (padding, (0, 0)), mode) for run in runs])  # type: ignore[call-overload]


def _dot(a: Floats, b: Floats) -> Floats:
    """One inner product for each output."""
    return np.asarray(np.einsum("koi,koi->o", a, b)[:, None])
