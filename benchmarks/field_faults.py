"""Inject faults into simulated sites, and check that the life is right or is withheld for the right cause.

Usage: field_faults.py [faults|healthy] [SITES [FIRST_SEED]]. `faults` gives each site two weeks and one fault
of each kind in turn, at a random size, time and gauge. The true life is from one count of the sound signal,
recorded without a break. `healthy` gives each site a sound month, and asks after every day for alarms.
The thresholds were chosen on seeds below 2000, and the default of 2000 scores them.
"""

import shutil
import sys
import tempfile
import warnings
from collections import Counter
from datetime import timedelta
from pathlib import Path

import numpy as np
from sites import HOUR, KINDS, RATE, Site

import strainwise as sw
from strainwise.monitor import monitor, summarise
from strainwise.monitor.life import YEAR

CURVE, SCALE, HOURS = "en1993:56", 0.21, 14 * 24
GAUGE_FAULTS = ("loose", "flat", "rescaled", "reversed", "swapped", "grown")
FAULTS = ("none", "marker", "spike", "dropout", "rezero", "clipped", "overwritten", *GAUGE_FAULTS)


def describe(site, folder, logger=True):
    lines = ['files = "in/*"', 'logger = "triggered"' * (site.kind == "triggered" and logger), "[[hot_spot]]"]
    lines += ['name = "weld"', 'channel = "g0"', f'curve = "{CURVE}"', f"scale = {SCALE}"]
    shutil.rmtree(folder / "in", ignore_errors=True)
    (folder / "in").mkdir()
    (folder / "ledger.sqlite").unlink(missing_ok=True)
    if site.kind == "sensor":
        lines.append('sensor = "weld.model"')
        if not (folder / "weld.model").exists():
            runs = [
                recording(site, site.hour(10_000 * 168 + hour, 20), hour, site.names) for hour in (10, 38, 63)
            ]
            sw.VirtualSensor.fit(runs, site.names[1:], ["g0"], method="frf").save(folder / "weld.model")
    (folder / "site.toml").write_text("\n".join(lines))
    return folder / "site.toml"


def recording(site, values, number, names, spans=None):
    spans = spans or [(0, values.shape[1])]
    rows = np.cumsum([0, *(end - first for first, end in spans)])
    starts = tuple(
        (int(row), (first - spans[0][0]) / RATE) for row, (first, _) in zip(rows, spans, strict=False)
    )
    kept = np.concatenate([values[:, first:end] for first, end in spans], axis=1)
    channels = (sw.Channel(name, kept[site.names.index(name)], RATE, "µm/m", starts) for name in names)
    return sw.Recording(
        tuple(channels), start=site.start + timedelta(seconds=number * HOUR + spans[0][0] / RATE)
    )


def write(site, folder, number, values, spans):
    if spans and values.shape[1] > 1:
        names = site.names[site.kind == "sensor" :]
        sw.write(recording(site, values, number, names, spans), folder / "in" / f"{number:04}.parquet")


def inject(fault, site, hours, r):
    """Change the hours in place. Give the gauges concerned and the hour at which the fault begins."""
    used = np.arange(1, 4) if site.kind == "sensor" else np.array([0])
    gauge, begin = int(r.choice(used)), int(r.integers(30, HOURS - 72))
    if site.kind == "sensor" and r.random() < 0.3:
        begin = 0
    other = int(r.choice([g for g in range(site.kind == "sensor", len(site.names)) if g != gauge] or [gauge]))
    gain = {"rescaled": r.uniform(0.3, 0.85), "grown": r.uniform(1.2, 2), "reversed": -1}.get(fault)
    sample, peak = r.integers(hours[0].shape[1]), max(np.ptp(hour[gauge]) for hour in hours)
    rest, step, noise = (
        np.median(hours[begin][gauge]),
        r.choice([-1, 1]) * r.uniform(0.5, 10) * peak,
        r.choice([1, 1, 10, 100]) * site.noise,
    )
    limit = r.uniform(0.4, 0.8) * max(np.abs(hour[gauge]).max() for hour in hours)
    if fault in ("marker", "spike", "dropout"):
        for hour in r.choice(HOURS, r.integers(1, 9)):
            length = r.integers(*{"marker": (1, 3000), "spike": (1, 3), "dropout": (4, 3000)}[fault])
            value = (
                r.choice([-9999, -999, 7999, 9.9e37])
                if fault == "marker"
                else r.choice([-1, 1]) * r.uniform(3, 30) * peak
            )
            hours[hour][gauge, r.integers(hours[hour].shape[1]) :][:length] = value
    for number in range(begin, HOURS):
        part = hours[number][:, sample if number == begin > 0 else 0 :]
        if gain:
            part[gauge] *= gain
        elif fault == "loose":
            part[gauge] = rest + noise * r.standard_normal(part.shape[1])
        elif fault == "flat":
            part[gauge] = rest
        elif fault == "swapped":
            part[[gauge, other]] = part[[other, gauge]]
        elif fault == "rezero":
            part[gauge] += step
        elif fault == "clipped":
            part[gauge] = part[gauge].clip(-limit, limit)
    return {site.names[gauge], site.names[other if fault == "swapped" else gauge]}, begin, gain


def faults(site, folder, kinds=FAULTS):
    whole = [site.hour(number) for number in range(HOURS)]
    damage = sw.SNCurve.parse(CURVE).damage(sw.rainflow(SCALE * np.concatenate([hour[0] for hour in whole])))
    truth, spans = (1 - damage) / (damage / (HOURS * HOUR) * YEAR), [site.recorded(hour) for hour in whole]
    for fault in kinds:
        if fault == "swapped" and len(site.names) == 1:
            continue
        r = np.random.default_rng([site.seed, FAULTS.index(fault)])
        hours = [hour[:, : int(site.minutes * 60 * RATE)].copy() for hour in whole]
        gauges, begin, gain = inject(fault, site, hours, r)
        path = describe(site, folder)
        for number, hour in enumerate(hours):
            write(site, folder, number, hour, spans[number])
        monitor(path)
        if fault == "overwritten":
            for number in r.choice(HOURS, 100):
                write(
                    site,
                    folder,
                    number,
                    hours[number] * r.choice([1, 0.1]),
                    [(a, (a + b) // 2 + 1) for a, b in spans[number][:3]],
                )
            monitor(path)
        summary = summarise(path)
        life, named = summary.hot_spots[0].life, [a for a in summary.alarms if gauges & {*a.gauges, a.other}]
        if life.years is not None:
            outcome = "right" if abs(life.years / truth - 1) <= 0.15 else "WRONG LIFE"
        else:
            cause = {"clipped": "clipped", "rezero": "outside its training range"}.get(fault, fault)
            outcome = (
                "withheld" if (named if fault in GAUGE_FAULTS else cause in life.why_none) else "WRONG CAUSE"
            )
        late = [
            (a.start - sw.fatigue.assessment.joining.seconds(site.start)) / HOUR - begin for a in named[:1]
        ]
        said = life.why_none[:110] if life.years is None else f"{life.years / truth:.2f} of the truth"
        print(
            f"{site.kind:9} {site.seed} {fault:11} {outcome:11} {gain or 0:.2f} {gauges} {said}",
            [(a.fault, *a.gauges) for a in summary.alarms],
            np.round(late),
            flush=True,
        )
        yield fault, outcome, bool(named and named[0].fault == fault)


def healthy(site, folder):
    path, said = describe(site, folder), set()
    for number in range(30 * 24):
        hour = site.hour(number, site.minutes)
        write(site, folder, number, hour, site.recorded(hour))
        if number % 25 == 24:
            outcome = monitor(path)
            said |= {*map(str, outcome.alarms), *outcome.withheld.values(), *outcome.set_aside.values()}
    life = summarise(path).hot_spots[0].life
    print(f"{site.kind:9} {site.seed} {life}", *said, flush=True)
    yield "healthy", "FALSE ALARM" if said or life.years is None else "right", False


def main():
    mode, count, first = [*sys.argv[1:], *["faults", 16, 2000][len(sys.argv) - 1 :]]
    warnings.simplefilter("ignore", sw.StrainwiseWarning)
    results = []
    for seed in range(int(first), int(first) + int(count)):
        with tempfile.TemporaryDirectory() as folder:
            results += {"faults": faults, "healthy": healthy}[mode](
                Site(KINDS[seed % len(KINDS)], seed), Path(folder)
            )
    for fault in dict.fromkeys(row[0] for row in results):
        own = [row for row in results if row[0] == fault]
        print(
            f"{fault:12}",
            dict(Counter(row[1] for row in own)),
            f"named rightly: {sum(row[2] for row in own)}" * (fault in GAUGE_FAULTS),
        )
    print(f"{len(results)} cases")


if __name__ == "__main__":
    main()
