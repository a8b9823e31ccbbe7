"""Faulty gauges and part-time loggers: the life is right, or is withheld with its cause."""

from datetime import datetime, timedelta

import numpy as np
import pytest

import strainwise as sw
from strainwise.fatigue.assessment import assess
from strainwise.monitor import watch
from strainwise.monitor.life import YEAR
from strainwise.simulate import bridge

pytestmark = pytest.mark.slow
MONDAY, RATE = datetime(2026, 3, 2), 10
CURVE = "m=3,range=100,cycles=2e6"
HOURS = range(0, 14 * 24, 5)  # Every fifth hour meets each hour of the day, and each weekday twice.
WEDNESDAY = 225


def girders(hour, seconds=300):
    """Three gauges across two lanes, with little traffic at night and on Sundays."""
    rng, time = np.random.default_rng(hour), np.arange(seconds * RATE) / RATE
    busy = (0.6 - 0.4 * np.cos(2 * np.pi * (hour - 2) / 24)) * (0.2 if hour // 24 % 7 == 6 else 1)
    x = rng.normal(0, 0.1, (3, len(time)))
    for at in rng.uniform(2, seconds - 2, rng.poisson(busy * seconds / 10)):
        across = [1, 0.6, 0.2] if rng.random() < 0.8 else [0.3, 0.7, 1]
        rows = slice(int((at - 1) * RATE), int((at + 1) * RATE))
        x[:, rows] += np.outer(across, rng.uniform(20, 40) * np.exp(-(((time[rows] - at) / 0.3) ** 2)))
    return dict(zip(("weld", "middle", "far"), x, strict=True))


@pytest.fixture
def site(archives):
    def make(change=None, name="site", since=WEDNESDAY, until=np.inf, channels=3, hours=HOURS, top=""):
        archive = archives(name, rate=RATE, start=MONDAY).describe(top)
        for hour in hours:
            x = dict([*girders(hour).items()][:channels])
            archive.put(
                x | (change(x) if change and since <= hour < until else {}),
                name=f"{hour}.parquet",
                late=3600 * hour,
            )
        return archive

    return make


@pytest.fixture(scope="module")
def sound_life():
    damage = np.mean([sw.SNCurve.parse(CURVE).damage(sw.rainflow(girders(hour)["weld"])) for hour in HOURS])
    return pytest.approx(300 / damage / YEAR, rel=0.12)


def life(archive):
    archive.run()
    return archive.summary().hot_spots[0].life


def noise(x, size=0.1):
    return np.random.default_rng(int(x["weld"].sum() % 1e6)).normal(0, size, len(x["weld"]))


FAULTS = {
    "loose": lambda x: {"weld": noise(x)},
    "flat": lambda x: {"weld": 0 * x["weld"] + 3},
    "rescaled": lambda x: {"weld": x["weld"] / 2},
    "reversed": lambda x: {"weld": -x["weld"]},
    "swapped": lambda x: {"weld": x["far"], "far": x["weld"]},
}


@pytest.mark.parametrize("channels", [1, 3])
def test_nights_and_weekends_raise_no_alarm(site, sound_life, channels):
    archive = site(channels=channels)
    outcome = archive.run()
    assert (outcome.alarms, outcome.needs_attention, life(archive).years) == ((), False, sound_life)


@pytest.mark.parametrize(
    ("fault", "channels"), [(f, n) for f in FAULTS for n in (3, 1) if (f, n) != ("swapped", 1)]
)
def test_a_faulty_gauge_is_named_and_the_life_comes_back_once_that_is_acknowledged(
    site, sound_life, cli, fault, channels
):
    archive = site(FAULTS[fault], channels=channels)
    result = cli("monitor", archive.site)
    assert result.code == 3
    assert "Alarm: " in result.err
    report = cli("report", archive.site, "--json").json
    (alarm,) = report["alarms"]
    assert (alarm["fault"], alarm["since"], alarm["until"]) == (fault, "2026-03-11 09:00:00", None)
    assert alarm["gauges"] == (["far", "weld"] if fault == "swapped" else ["weld"])
    assert report["hot_spots"][0]["life"]["years"] is None
    archive.describe(spot="[[gauge]]\nchannel = 'weld'\nacknowledged = 2026-03-11T09:00:00")
    assert (cli("monitor", archive.site).code, life(archive).years) == (0, sound_life)


def test_a_lane_that_the_first_night_did_not_show_raises_no_alarm(archives):
    archive, time = archives("site", rate=RATE, start=MONDAY).describe(""), np.arange(300 * RATE) / RATE
    for hour in range(24):
        rng = np.random.default_rng(hour)
        x = rng.normal(0, 0.1, (2, len(time)))
        for at in range(20, 290, 90 if hour < 8 else 25):
            across = [0.45, 0.95] if hour >= 8 and rng.random() < 0.3 else [0.95, 0.45]
            x += np.outer(across, rng.uniform(20, 40) * np.exp(-(((time - at) / 0.3) ** 2)))
        archive.put({"weld": x[0], "far": x[1]}, name=f"{hour}.parquet", late=3600 * hour)
    assert archive.run().alarms == ()


def test_an_alarm_comes_with_the_first_faulty_file_also_under_watch(site):
    archive = site(hours=HOURS[:12])
    watching = watch(archive.site, every=0.01)
    assert next(watching).alarms == ()
    x = girders(60)
    archive.put(x | FAULTS["rescaled"](x), name="new.parquet", late=3600 * 60)
    alarms = next(outcome.alarms for outcome in watching if outcome.booked)
    watching.close()
    assert [(alarm.gauges, round(alarm.gain, 1)) for alarm in alarms] == [(("weld",), 0.5)]


def test_a_fault_that_has_ended_costs_its_time_only(site, sound_life):
    archive = site(lambda x: {"weld": noise(x, 30)}, since=100, until=150)
    (alarm,) = archive.run().alarms
    assert (alarm.fault, alarm.end - alarm.start, life(archive).years) == (
        "loose",
        45 * 3600 + 300,
        sound_life,
    )


def test_a_replaced_gauge_is_learnt_anew(site):
    archive = site(lambda x: {"weld": 0.8 * x["weld"] + 900}, since=100)
    assert life(archive).years is None
    archive.describe(spot="[[gauge]]\nchannel = 'weld'\nreplaced = 2026-03-06T03:00:00")
    assert not archive.run().alarms
    assert life(archive).years


def test_a_response_that_has_grown_counts_and_is_reported(site, sound_life):
    archive = site(lambda x: {"weld": 1.3 * x["weld"]})
    (alarm,) = archive.run().alarms
    assert (alarm.fault, alarm.gauges, alarm.gain) == ("grown", ("weld",), pytest.approx(1.3, abs=0.03))
    assert "crack" in life(archive).why_none
    assert archive.summary().hot_spots[0].damage == pytest.approx(
        assess(archive.folder / "in", ["weld"], CURVE).channels[0].damage
    )
    archive.describe(spot="[[gauge]]\nchannel = 'weld'\nacknowledged = 2026-04-01T00:00:00")
    assert life(archive).years * 1.3**3 == sound_life


@pytest.mark.parametrize(
    ("change", "until"),
    [
        (lambda x: {"weld": np.where(np.arange(3000) == 999, -9999, x["weld"])}, 226),
        (lambda x: {"weld": np.where(np.arange(3000) == 999, 700, x["weld"])}, 226),
        (lambda x: {"weld": x["weld"] + 300}, np.inf),
        (lambda x: {"weld": x["weld"] + 300 * (np.arange(3000) > 999)}, 226),
        (
            lambda x: {
                name: own + 250 * np.exp(-(((np.arange(3000) - 999) / 200) ** 2)) for name, own in x.items()
            },
            226,
        ),
    ],
    ids=["marker", "spike", "rezero", "offset for an hour", "one-off load"],
)
def test_what_happens_once_does_not_change_the_life(site, sound_life, change, until):
    archive = site(change, until=until)
    assert life(archive).years == sound_life
    assert archive.summary().notes


def test_clipping_withholds_the_life(site):
    archive = site(lambda x: {"weld": x["weld"].clip(max=25)}, since=0)
    assert "clipped" in archive.run().withheld["toe"]
    assert archive.summary().as_dict()["hot_spots"][0]["lower_bound"]


def test_a_slow_cycle_is_not_scaled_up_for_a_part_time_logger(archives):
    archive, whole = archives("site", rate=1, start=MONDAY), []
    for hour in range(7 * 24):
        time = 3600 * hour + np.arange(3600)
        whole.append(30 * np.sin(2 * np.pi * time / 86400) + np.random.default_rng(hour).normal(0, 0.5, 3600))
        archive.put(whole[-1][:180], name=f"{hour}.parquet", late=3600 * hour)
    damage = sw.SNCurve.parse(CURVE).damage(sw.rainflow(np.concatenate(whole)))
    assert life(archive).years == pytest.approx(7 * 86400 / damage / YEAR, rel=0.12)


def test_a_triggered_logger_gives_the_right_life_once_it_is_declared(archives):
    archive, rng = archives("site", rate=RATE, start=MONDAY), np.random.default_rng(0)
    pulse, total = np.exp(-(((np.arange(40) - 15) / 3) ** 2)), 0.0
    for day in range(14):
        times, sizes = (
            np.sort(rng.choice(8600, 200, replace=False)) * 10.0 + rng.uniform(0, 4, 200).round(1),
            rng.uniform(20, 40, 200),
        )
        values = (np.outer(sizes, pulse) + rng.normal(0, 0.05, (200, 40))).ravel()
        starts = tuple((40 * row, time - times[0]) for row, time in enumerate(times))
        total += (sizes**3).sum() / 100**3 / 2e6
        if day != 9:  # The logger was down on a Wednesday.
            run = sw.Recording(
                (sw.Channel("weld", values, RATE, "MPa", starts),), start=MONDAY + timedelta(day, times[0])
            )
            sw.write(run, archive.folder / f"in/{day}.parquet")
    assert 'logger = "triggered"' in archive.run().withheld["toe"]
    archive.describe("logger = 'triggered'")
    assert life(archive).years == pytest.approx(14 * 86400 / total / YEAR, rel=0.04)


@pytest.mark.parametrize(("limit", "clipped"), [(2.8, True), (9, False)])
def test_clipping_that_cuts_single_samples_is_found(archives, limit, clipped):
    archive = archives("site", rate=RATE, start=MONDAY).describe("")
    values = np.random.default_rng(0).normal(size=6000)
    archive.put(10 * values.clip(-limit, limit))
    archive.run()
    assert (archive.summary().hot_spots[0].detail.suspect > 0) == clipped


def test_a_dropout_over_several_short_recordings_is_no_load(archives):
    archive, rng = (
        archives("site", rate=RATE, start=MONDAY).describe("logger = 'triggered'"),
        np.random.default_rng(0),
    )
    values = np.tile(30 * np.hanning(90) ** 8, 6) + rng.normal(0, 0.1, 540)
    values[115:340] = -5000
    for number in range(6):
        archive.put(values, 90 * number, 90 * number + 90, late=60 * number)
    assert not archive.run().needs_attention
    assert archive.summary().hot_spots[0].damage == pytest.approx(3 * 0.3**3 / 2e6, rel=0.05)


def test_a_triggered_logger_on_a_schedule_needs_its_share_of_the_time(archives):
    archive = triggered(archives, HOURS, seconds=180)
    assert "armed_share" in archive.run().withheld["toe"]
    archive.describe("logger = 'triggered'\narmed_share = 0.01")
    assert life(archive).years == pytest.approx(180 / (8 * 0.3**3 / 2e6) / YEAR, rel=0.1)
    with pytest.raises(sw.StrainwiseError, match="only for logger"):
        archive.describe("armed_share = 0.01").run()


def test_a_road_that_is_closed_at_night_is_no_schedule(archives):
    archive = triggered(
        archives, [hour for hour in range(168) if 8 <= hour % 24 < 10], seconds=3600, count=60
    )
    assert archive.run().withheld == {}
    assert life(archive).years == pytest.approx(86400 / (120 * 0.3**3 / 2e6) / YEAR, rel=0.15)


def triggered(archives, hours, seconds, count=8):
    """A site with `count` pulses of 30 MPa within the first `seconds` of each of these hours."""
    archive, rng = archives("site", rate=RATE, start=MONDAY), np.random.default_rng(0)
    times = np.concatenate(
        [3600.0 * hour + 5 * np.sort(rng.choice(seconds // 5, count, replace=False)) for hour in hours]
    )
    values = 30 * np.exp(-(((np.arange(40) - 15) / 3) ** 2)) + rng.normal(0, 0.05, (len(times), 40))
    starts = tuple((40 * row, time - times[0]) for row, time in enumerate(times))
    channel = sw.Channel("weld", values.ravel(), RATE, "MPa", starts)
    sw.write(sw.Recording((channel,), start=MONDAY + timedelta(0, times[0])), archive.folder / "in/a.parquet")
    return archive.describe("logger = 'triggered'")


def test_milliseconds_without_a_unit_are_refused(archive):
    rows = "".join(f"{200 * n},{np.sin(n)}\n" for n in range(5000))
    (archive.folder / "in/a.csv").write_text("time,weld\n" + rows)
    assert "rate" in archive.run().set_aside["in/a.csv"]


@pytest.mark.parametrize("name", ["a.parquet", "a.csv"])
@pytest.mark.parametrize(
    "new", [lambda x: x[:1500], lambda x: x[::-1] / 3, lambda x: np.append(x[:9000], 0 * x[9000:])]
)
def test_an_overwritten_file_keeps_its_damage(archive, signal, exactly, name, new):
    archive.put(signal, name=name)
    archive.run()
    archive.put(new(signal), name=name)
    assert "overwritten" in archive.run().set_aside[f"in/{name}"]
    assert archive.summary().hot_spots[0].damage == exactly(signal)


def test_a_file_that_starts_earlier_does_not_take_booked_time_with_other_values(archive, signal, exactly):
    archive.put(signal, name="b.parquet")
    archive.run()
    archive.put(0.01 * signal, name="a.parquet", late=-10)
    assert [*archive.run().set_aside] == ["in/a.parquet"]
    assert archive.summary().hot_spots[0].damage == exactly(np.append(0.01 * signal[:200], signal))


@pytest.mark.parametrize(("shared", "late"), [(70, 0.062), (70, -0.062), (300, 0.06), (6000, 0)])
def test_the_command_and_the_monitor_have_one_rule_for_overlaps(archives, shared, late):
    archive, x = archives("site", rate=100), bridge.traffic(120, seed=1)[0]["weld"]
    archive.put(x, 0, 6000)
    archive.put(x.round(1), 6000 - shared, None if late else 6000, name="copy.csv", late=late)
    counted = assess(archive.folder / "in", ["weld"], CURVE).channels[0].damage
    assert archive.damage() == pytest.approx(counted, rel=1e-4)
    assert counted == pytest.approx(
        sw.SNCurve.parse(CURVE).damage(sw.rainflow(x if late else x[:6000])), rel=0.01
    )


def test_mean_stress_is_that_of_the_command(archive, signal):
    archive.describe(spot="mean_stress = 'goodman:510'").cut(signal + 100, [8000])
    expected = assess(archive.folder / "in", ["weld"], CURVE, mean_stress="goodman:510").channels[0].damage
    assert archive.damage() == pytest.approx(expected, rel=1e-9)


@pytest.fixture(scope="module")
def sensor(tmp_path_factory):
    path = tmp_path_factory.mktemp("sensor") / "weld.model"
    runs = [bridge.traffic(900, seed, rate=50, name=str(seed))[0] for seed in range(2)]
    sw.VirtualSensor.fit(runs, bridge.INPUTS, ["weld"], method="frf", band=(0.1, 25)).save(path)
    return path


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        (lambda x: {}, None),
        (lambda x: {"deck_a": x["deck_a"] / 2}, "rescaled"),
        (lambda x: {"deck_a": -x["deck_a"]}, "reversed"),
        (lambda x: {"deck_a": x["deck_b"], "deck_b": x["deck_a"]}, "swapped"),
        (lambda x: {"deck_a": np.random.default_rng(0).normal(0, 0.25, len(x["deck_a"]))}, "loose"),
        (lambda x: {name: values / 2 for name, values in x.items()}, "times its normal response"),
        (lambda x: {name: 3 * values for name, values in x.items()}, "outside its training range"),
    ],
)
def test_a_sensors_inputs_are_checked_against_its_training_from_the_first_hour(
    archives, sensor, change, fault
):
    archive = archives("site", rate=50, start=MONDAY).describe(spot=f"scale = 0.21\nsensor = '{sensor}'")
    for hour in range(2):
        run = bridge.traffic(300, 10 + hour, rate=50)[0].select(bridge.INPUTS)
        x = {name: run[name] for name in run.names}
        archive.put(
            x | change(x),
            name=f"{hour}.parquet",
            late=3600 * hour,
            unit={c.name: c.unit for c in run.channels},
        )
    outcome = archive.run()
    assert outcome.needs_attention == bool(fault)
    if fault in FAULTS:
        assert [(alarm.fault, alarm.gauges[0]) for alarm in outcome.alarms] == [(fault, "deck_a")]
    elif fault:
        assert fault in outcome.withheld["toe"]


def test_an_unfit_sensor_gives_no_life(archives, tmp_path):
    x, hidden = np.random.default_rng(0).normal(size=(2, 9000))
    with pytest.warns(sw.StrainwiseWarning):
        poor = sw.VirtualSensor.fit(
            sw.Recording.from_arrays({"x": x, "weld": x + 5 * hidden**3}, 20), ["x"], ["weld"], method="frf"
        )
    poor.save(tmp_path / "poor.model")
    archive = archives("site").describe(spot=f"sensor = '{tmp_path / 'poor.model'}'")
    archive.put({"x": x}, unit=None)
    assert "unfit" in archive.run().withheld["toe"]
