"""Find the plane whose normal stress does the most damage, and write its angle into the formula."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from strainwise.channel import Derivation
from strainwise.derive.formulas import chains
from strainwise.derive.syntax import parse
from strainwise.fatigue.cycles import pairs, rainflow
from strainwise.fatigue.kernel import Values
from strainwise.recording import Recording

ANGLES = np.arange(0, 180, 5)  # The worst plane's range is missed by at most 0.4 %.
_BLOCK = 1 << 16
Damage = Callable[[Values, Values], Values]
"""The damage of one cycle of each range and mean, in MPa."""
Events = Callable[[dict[str, Derivation]], Iterable[tuple[Iterable[Recording], int]]]
"""For each recording, the pieces of these derived channels, and how often it is played."""


def with_planes(texts: Sequence[str], events: Events, damage: Damage | None) -> list[str]:
    """The formulas, with a `normal_stress` in place of each `critical_plane`."""
    done: list[str] = []
    for text in texts:
        while call := next(
            (s for s in parse(text).steps if s.kind == "call" and s.word == "critical_plane"), None
        ):
            (start, end), text = call.span, parse(text).text
            opened = f"normal_stress{text[text.index('(', start) : end - 1]}, angle="
            probes = [f"`plane at {angle}°` = {opened}{angle})" for angle in (0, 45, 90)]
            derived = dict([*chains([*done, *probes]).items()][-3:])
            text = f"{text[:start]}{opened}{_worst(events(derived), damage)}){text[end:]}"
        done.append(text)
    return done


def _blocks(pieces: Iterable[Recording]) -> Iterator[Values]:
    """The usable samples, in blocks that stay in the cache while all planes are counted."""
    for piece in pieces:
        for first in range(0, len(piece.channels[0].values), _BLOCK):
            block = np.stack([channel.values[first : first + _BLOCK] for channel in piece.channels])
            yield np.compress(np.isfinite(block).all(axis=0), block, axis=1)


def _worst(events: Iterable[tuple[Iterable[Recording], int]], damage: Damage | None) -> int:
    """Pseudo-damage at slope 5 decides if there is no `damage`, or if it is zero on all planes."""
    cos, sin = np.cos(np.radians(2 * ANGLES)), np.sin(np.radians(2 * ANGLES))
    weights = np.column_stack([1 + cos - sin, 2 * sin, 1 - cos - sin]) / 2
    sums, chain = np.zeros((len(ANGLES), 2)), [[np.empty(0)] for _ in ANGLES]

    def summed(ranges: Values, means: Values, counts: Values | float) -> Values:
        each = [damage(ranges, means) if damage else 0 * ranges, np.square(np.square(ranges)) * ranges]
        return np.asarray((np.array(each) * counts).sum(axis=1))

    for pieces, repeats in events:
        residues = [np.empty(0)] * len(ANGLES)
        for probes in _blocks(pieces):
            for plane, weight in enumerate(weights):
                x = np.concatenate([residues[plane], weight @ probes])
                a, b, residues[plane] = (x[at] for at in pairs(x))
                sums[plane] += summed(np.abs(a - b), (a + b) / 2, float(repeats))
        for plane, residue in enumerate(residues):
            looped = rainflow(residue, residue="repeat")
            sums[plane] += summed(looped.range, looped.mean, repeats - 1.0)
            chain[plane].append(residue)
    for plane, joined in enumerate(rainflow(np.concatenate(residues)) for residues in chain):
        sums[plane] += summed(joined.range, joined.mean, joined.count)
    return int(ANGLES[sums[:, 0 if sums[:, 0].any() else 1].argmax()])
