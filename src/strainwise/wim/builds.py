"""What road vehicles are like: which rows of axles can be one, and where one ends and the next begins."""

from collections.abc import Iterator
from itertools import accumulate, pairwise

from strainwise.wim.lanes import GROUP, groups

Build = list[tuple[float, float]]
"""The place in m and the load in kN of each axle, from the front."""

MOST_AXLES = 16
USUAL = 1.32  # m between the axles of a group
_LONGEST, _LONGEST_LIGHT = 12.5, 7.0  # m between two axles of a lorry, and of a car with a trailer
_LIGHT = 22.0  # kN on an axle of a van
# The least that an axle carries, as a share: of the heaviest, for any axle and for the first; of its
# neighbour in a group; and of the heaviest axles ahead of it and behind it.
_ANY, _FRONT, _PARTNER, _BETWEEN = 0.1, 0.2, 0.3, 0.25


def reach(build: Build) -> float:
    """How many metres from the ends of a build a further axle may lie."""
    return _LONGEST if max(load for _, load in build) > _LIGHT else _LONGEST_LIGHT


def is_vehicle(build: Build, lightest: float, strictness: float = 1.0) -> bool:
    """Whether the axles can be real. A poor fit likes to add light ones. `strictness` scales the limits."""
    loads = [load for _, load in build]
    top = max(loads)
    if len(build) > (MOST_AXLES if top > _LIGHT else 4) or min(loads) < strictness * max(
        lightest, _ANY * top
    ):
        return False
    ahead, behind = loads[0], [*accumulate(reversed(loads), max)][::-1]
    for k, ((a, p), (b, q)) in enumerate(pairwise(build), 1):
        unlike = b - a <= GROUP and min(p, q) < strictness * _PARTNER * max(p, q)
        if unlike or not 0.3 < b - a < _LONGEST or q < strictness * _BETWEEN * min(ahead, behind[k]):
            return False
        ahead = max(ahead, q)
    return loads[0] >= strictness * _FRONT * top


def regrouped(build: Build, lighter_than: float) -> Iterator[Build]:
    """The builds in which one group has an axle more or fewer, for groups with an axle under a load."""
    for axles, group in _groups(build):
        if min(load for _, load in axles) < lighter_than:
            total = sum(load for _, load in axles)
            centre = sum(place * load for place, load in axles) / total
            for count in (len(axles) + 1, len(axles) - 1):
                spacing = USUAL if count > len(axles) else USUAL * (count + 1) / max(count, 1)
                even = [(centre + spacing * (k - (count - 1) / 2), total / count) for k in range(count)]
                if other := sorted([*build[: group.start], *even, *build[group.stop :]]):
                    yield other


def one_vehicle(build: Build) -> Build:
    """The part of a build that lies round place 0, without the vehicles close ahead and behind."""
    parts, first = [axles for axles, _ in _groups(build)], 0
    for n in range(1, len(parts) + 1):
        if n == len(parts) or _begins(parts[first:n], parts[n:]):
            if n == len(parts) or parts[n - 1][-1][0] + parts[n][0][0] > 0:
                break
            first = n
    return [axle for part in parts[first:n] for axle in part]


def _begins(ahead: list[Build], behind: list[Build]) -> bool:
    """Whether the groups `behind` are another vehicle than those `ahead`."""
    loads, load = [sum(load for _, load in part) for part in ahead], sum(load for _, load in behind[0])
    if max(loads) < _LIGHT and load > 3 * max(loads) and len(ahead) > 1:
        return True  # No car tows a lorry.
    # Behind a long spacing comes a semitrailer's last group. A steering axle there has more axles after it.
    steers = len(behind[0]) == 1 or (len(behind[0]) == 2 and behind[0][1][0] - behind[0][0][0] > 1.55)
    leads = steers and len(ahead) > 1 and len(behind) > 1 and behind[1][0][0] - behind[0][-1][0] > 2.3
    return behind[0][0][0] - ahead[-1][-1][0] > _LONGEST_LIGHT and (leads or min(loads[-1], load) < _LIGHT)


def _groups(build: Build) -> list[tuple[Build, slice]]:
    return [(build[group], group) for group in groups([b - a for (a, _), (b, _) in pairwise(build)])]
