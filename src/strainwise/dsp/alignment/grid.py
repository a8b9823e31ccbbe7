"""The common clock of several channels."""

import math
from collections.abc import Sequence

import numpy as np

from strainwise.channel import Channel, ChannelSpec, Floats, same_rate
from strainwise.dsp.alignment.feed import SNAP, Feed, Stretch
from strainwise.dsp.screening.flags import DEFAULT, Screening


def common_rate(channels: Sequence[Channel], wanted: float) -> float:
    """A rate within 0.1 % of a channel's own leaves its samples and times as they are."""
    return next((c.rate for c in channels if same_rate(c.rate, wanted)), wanted)


def if_filtered(channels: Sequence[Channel], rate: float, screening: Screening) -> list[Screening | None]:
    """The screenings for writing channels out: only what a filter would smear is taken out."""
    begun = [c for c in channels if len(c.values)] or channels
    soon = min(c.starts[0][1] for c in begun) + 1 / min(c.rate for c in channels)
    zero = max((c for c in begun if c.starts[0][1] <= soon), key=lambda c: c.rate).starts[0][
        1
    ]  # as in `Grid`
    in_step = (
        c.rate == rate and abs(math.remainder((c.starts[0][1] - zero) * rate, 1)) < SNAP for c in channels
    )
    return [None if same else screening.keeping("dead") for same in in_step]


def on_one_clock(channels: Sequence[Channel], file: str) -> tuple[Channel, ...]:
    """Whole channels at the rate of the fastest, with their faults."""
    rate = common_rate(channels, max(channel.rate for channel in channels))
    own = zip(channels, if_filtered(channels, rate, DEFAULT), strict=True)
    feeds = [Feed(c, ChannelSpec.of(c), rate, screening, file) for c, screening in own]
    for feed, channel in zip(feeds, channels, strict=True):
        feed.push(channel, final=True)
    return Grid(feeds).advance(final=True)


class Grid:
    """A stretch of the common clock lasts while any channel has an unbroken clock."""

    def __init__(self, feeds: list[Feed]) -> None:
        self.feeds, self.rate = feeds, feeds[0].rate
        self.open: tuple[int, float, float, int] | None = (
            None  # lap, first time, last time so far, rows given
        )

    def advance(self, final: bool) -> tuple[Channel, ...]:
        """All samples that later pieces cannot change."""
        settled = (math.inf, math.inf) if final else min(feed.settled() for feed in self.feeds)
        parts: list[list[Floats]] = []
        starts: list[tuple[int, float]] = []
        rows = 0
        while state := self.open or self._begin(settled):
            lap, anchor, last, given = state
            members, last = self._members(lap, last)
            whole = (lap, last) < settled
            end = math.floor(((last if whole else settled[1]) - anchor) * self.rate + SNAP) + 1
            if end > given:
                parts.append(
                    [f.take(m, anchor, given, end) for f, m in zip(self.feeds, members, strict=True)]
                )
                starts.append((rows, anchor + given / self.rate))
                rows, given = rows + end - given, end
            self.open = None if whole else (lap, anchor, last, given)
            for feed in self.feeds:
                feed.forget(
                    lap, math.nextafter(last, math.inf) if whole else anchor + (given - 1) / self.rate
                )
            if not whole:
                break
        return tuple(
            Channel(
                f.name,
                p[0] if len(p) == 1 else np.concatenate(p),
                self.rate,
                f.unit,
                tuple(starts),
                f.screened,
                estimate=f.estimate,
            )
            for f, p in zip(self.feeds, zip(*parts, strict=True), strict=False)
        )

    def _begin(self, settled: tuple[float, float]) -> tuple[int, float, float, int] | None:
        heads = [(feed, feed.stretches[0]) for feed in self.feeds if feed.stretches]
        if not heads:
            return None
        lap, time = min((head.lap, head.time) for _, head in heads)
        soon = time + 1 / min(feed.own_rate for feed in self.feeds)
        if (lap, soon) >= settled:
            return None
        # Keep in step with the fastest channel that begins now, so that it needs no interpolation.
        _, lead = max(
            ((f, h) for f, h in heads if h.lap == lap and h.time <= soon), key=lambda p: p[0].own_rate
        )
        return lap, lead.time - math.floor((lead.time - time) * self.rate + SNAP) / self.rate, time, 0

    def _members(self, lap: int, last: float) -> tuple[list[list[Stretch]], float]:
        """Each channel's stretches that overlap, one with another, from `last` on, and where they end."""
        members: list[list[Stretch]] = [[] for _ in self.feeds]
        growing = True
        while growing:
            growing = False
            for feed, taken in zip(self.feeds, members, strict=True):
                if len(taken) < len(feed.stretches):
                    stretch = feed.stretches[len(taken)]
                    if stretch.lap == lap and stretch.time <= last:
                        taken.append(stretch)
                        last, growing = max(last, stretch.last), True
        return members, last
