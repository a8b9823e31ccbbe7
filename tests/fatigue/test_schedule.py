"""Duty cycles, comparisons and histograms against brute force, closed forms and a peer library."""

import tracemalloc
from collections import Counter
from functools import partial

import numpy as np
import pandas as pd
import pytest
import rainflow as peer
from hypothesis import given
from hypothesis import strategies as st

import strainwise as sw
from strainwise import io
from strainwise.fatigue.assessment import Schedule, assess

CUBES = "m=3,range=1,cycles=1"
levels = st.lists(st.integers(-6, 6), min_size=1, max_size=12)
orders = st.lists(st.tuples(st.integers(0, 2), st.integers(1, 4)), min_size=1, max_size=5)


def record(values, name="run", unit="MPa", **more):
    return sw.Recording.from_arrays({"s": values}, 10, units={"s": unit}, name=name, **more)


def cubes(signal, residue="half"):
    cycles = sw.rainflow(signal, residue=residue)
    return cycles.count @ cycles.range**3


def merged(rows):
    found = Counter()
    for size, mean, count in rows:
        found[size, mean] += count
    return {key: count for key, count in found.items() if key[0]}


def upward(x, levels):
    return [np.count_nonzero((x[:-1] < level) & (x[1:] >= level)) for level in levels]


@pytest.fixture
def folder(tmp_path):
    sw.write(record([0, 10, -4, 6, 0]), tmp_path / "a.csv")
    sw.write(record([20, 25, 22, 24, 20]), tmp_path / "b b.csv")
    return tmp_path


@pytest.fixture
def fatigue(cli, folder):
    def run(text, *more, encoding="utf-8"):
        (folder / "duty.csv").write_text(text, encoding)
        return cli("fatigue", "--schedule", folder / "duty.csv", "--curve", CUBES, *more)

    return run


@given(
    st.tuples(levels, levels, levels), orders, st.sampled_from(["half", "repeat"]), st.sampled_from([1, -1])
)
def test_a_schedule_gives_the_count_of_the_written_out_sequence(signals, order, residue, scale):
    events = [record(x, str(number)) for number, x in enumerate(signals)]
    whole = scale * np.concatenate([np.tile(signals[number], repeats) for number, repeats in order])
    schedule = Schedule((events[number], repeats) for number, repeats in order)
    (found,) = assess(schedule, curve=CUBES, residue=residue, scale=scale, list_cycles=True).channels
    cycles, listed = sw.rainflow(whole, residue=residue), found.cycle_list.as_dict()
    assert merged(zip(listed["range"], listed["mean"], listed["count"], strict=True)) == merged(
        zip(cycles.range, cycles.mean, cycles.count, strict=True)
    )
    assert found.damage == pytest.approx(cubes(whole, residue))
    assert found.duty.damage_per_pass == pytest.approx(cubes(np.tile(whole, 3)) - cubes(np.tile(whole, 2)))
    assert found.duty.between_events >= 0
    assert sum(damage for _, _, damage, _ in found.duty.shares()) == pytest.approx(found.damage)
    looped = np.append(whole, whole[:1]) if residue == "repeat" else whole
    assert found.crossings.counts.tolist() == upward(looped, found.crossings.levels)


def test_a_schedule_agrees_with_a_peer_library(monkeypatch):
    monkeypatch.setattr("strainwise.fatigue.assessment.schedule._BATCH", 20)
    rng = np.random.default_rng(0)
    signals = [rng.normal(mean, size, 400).round(1) for mean, size in ((0, 9), (30, 2), (-20, 5))]
    events, order = [record(x) for x in signals], rng.integers([3, 4], size=(30, 2))
    whole = np.concatenate([np.tile(signals[number], repeats) for number, repeats in order])
    size, mean, count = np.array([cycle[:3] for cycle in peer.extract_cycles(whole)]).T
    (found,) = assess(Schedule((events[n], repeats) for n, repeats in order), curve=CUBES).channels
    assert (found.damage, found.cycles) == pytest.approx((count @ size**3, count.sum()))
    edges = found.matrix.range_edges, found.matrix.mean_edges
    for weights, ours in ((count, found.matrix.counts), (count * size**3, found.matrix.damage)):
        assert np.allclose(np.histogram2d(size.round(6), mean.round(6), edges, weights=weights)[0], ours)


def test_a_billion_repeats_have_their_closed_form(fatigue):
    (found,) = fatigue("file,repeats\na.csv,1e9\nb b.csv,2\n", "--json").json["channels"]
    own = (1e9 - 1) * (14**3 + 6**3) + (10**3 + 14**3 + 10**3 + 6**3) / 2, 2 * (5**3 + 2**3)
    per_pass = 1e9 * (14**3 + 6**3) - 14**3 + 29**3 + 10**3 + 5**3 + 2 * 2**3
    assert [(e["file"], e["repeats"], e["damage"]) for e in found["by_event"]] == [
        ("a.csv", 10**9, own[0]),
        ("b b.csv", 2, own[1]),
    ]
    # Played once, the cycles of 29 and 10 stay open, and leave the half cycles 10, 14, 29 and 5.
    assert found["damage"] == per_pass - 29**3 - 10**3 + (10**3 + 14**3 + 29**3 + 5**3) / 2
    assert (found["damage_per_pass"], found["life_passes"]) == (per_pass, 1 / per_pass)
    assert found["life_hours"] == pytest.approx((1e9 + 2) * 0.5 / 3600 / per_pass)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (
            "Track A\n\nFile;Repeats [-];Note\n a.csv ; 2,0 ;kerb\n;;\n# off\n.\\b b.csv;3\nTotal;5\n",
            "cp1252",
        ),
        ('repeats\tfile\n2\t"a.csv"\n0\tgone.csv\n1\tb b.csv\n2e0\t./b b.csv\n', "utf-16"),
        ("a.csv,2\nb b.csv,3", "utf-8-sig"),
    ],
)
def test_a_table_as_people_save_it(fatigue, text, encoding):
    assert fatigue(text, "--json", encoding=encoding).json == (
        fatigue("file,repeats\na.csv,2\nb b.csv,3\n", "--json").json
    )


@pytest.mark.parametrize(
    ("row", "words"),
    [
        *[
            (f"a.csv,{cell}", "line 3 has")
            for cell in ("2.5", "-1", "", "nan", "1e99", "ten", "1.000", '"1,000"')
        ],
        ("a.csv,1,000", "thousands"),
        ("aa.csv,1", "Did you mean 'a.csv'"),
        (",1", "line 3 names"),
        ("a.csv,0", "no row with 1 or more"),
    ],
)
def test_a_bad_row_is_named(fatigue, row, words):
    result = fatigue(f"file,repeats\nb b.csv,0\n{row}\n")
    assert (result.code, words in result.err) == (1, True)


def test_a_rezero_within_an_event_is_settled_as_in_a_file():
    x = np.random.default_rng(0).normal(size=3000)
    schedule = Schedule([(record(x + 500 * (np.arange(3000) >= 1500)), 1000)])
    with pytest.raises(sw.StrainwiseError, match="new level"):
        assess(schedule, ["s"], CUBES)
    found = assess(schedule, ["s"], CUBES, exclude="step").channels[0]
    assert found.damage == pytest.approx(1000 * cubes(x), rel=0.02)


def test_what_is_left_out_of_an_event_is_left_out_of_each_repeat():
    x = np.random.default_rng(0).normal(size=3000)
    x[700] = 900
    found = assess(Schedule([(record(x), 5)]), ["s"], CUBES).channels[0]
    assert found.damage == pytest.approx(cubes(np.tile(np.delete(x, 700), 5)))
    assert found.damage_with_left_out == pytest.approx(cubes(np.tile(x, 5)))


def test_a_comparison_converts_units_and_takes_schedules_or_files(cli, fatigue, folder):
    sw.write(record([0, 2e4, -8e3, 12e3, 0], unit="kPa"), folder / "c.csv")
    result = fatigue(
        "file,repeats\na.csv,40\n", "--residue", "repeat", "--against", folder / "c.csv", "--json"
    )
    assert result.json["channels"][0]["relative_damage"] == pytest.approx(40 / 8)
    words = ("fatigue", folder / "c.csv", "--curve", CUBES, "--residue", "repeat", "--against")
    assert cli(*words, folder / "duty.csv", "--json").json["channels"][0]["relative_damage"] == pytest.approx(
        0.2
    )
    both = cli(*words, folder / "a.csv", folder / "b b.csv", "--json").json
    assert (both["files"], both["against"]["files"]) == (["c.csv"], ["a.csv", "b b.csv"])
    assert np.isnan(assess(record([0, 1]), curve=CUBES, against=record([1, 1])).relative_damage()["s"])


def test_tables_are_written_and_are_no_recordings(cli, fatigue, folder):
    options = [
        word for key in ("matrix", "crossings", "cycles") for word in (f"--{key}", folder / f"{key}.csv")
    ]
    text = "file,repeats\na.csv,3\nb b.csv,1\n"
    for _ in range(2):
        (found,) = fatigue(text, *options, "--report", folder / "r.html", "--json").json["channels"]
    matrix, crossings, cycles = (pd.read_csv(path) for path in options[1::2])
    for table in (matrix, cycles):
        assert (table["count"].sum(), table["damage"].sum()) == (found["cycles"], found["damage"])
    largest = cycles.loc[cycles["range"].idxmax()]
    assert [*largest[["start_file", "start", "end_file", "end"]]] == ["a.csv", 0.2, "b b.csv", 0.1]
    assert crossings.set_index("level")["crossings"][[-2, 8, 15]].tolist() == [3, 4, 1]
    assert all(w in (folder / "r.html").read_text("utf-8") for w in ("Rainflow matrix", "life in passes"))
    assert [path.name for path in io.expand(folder)] == ["a.csv", "b b.csv"]
    assert "also an input" in fatigue(text, "--cycles", folder / "a.csv").err
    assert (
        "would be lost"
        in cli("fatigue", folder / "a.csv", "--curve", CUBES, "--cycles", folder / "b b.csv").err
    )


def test_histograms_and_lists_do_not_depend_on_the_pieces(tmp_path, monkeypatch):
    x = (np.random.default_rng(0).normal(size=20_000) * np.geomspace(0.01, 50, 20_000)).round(2)
    sw.write(record(x), tmp_path / "a.parquet")
    whole = assess(tmp_path / "a.parquet", curve=CUBES, list_cycles=True)
    monkeypatch.setattr(io, "read_pieces", partial(io.reading.read_pieces, rows=700))
    cut = assess(tmp_path / "a.parquet", curve=CUBES, list_cycles=True)
    for table in ("matrix", "crossings", "cycle_list"):
        pd.testing.assert_frame_equal(getattr(cut, table)().to_pandas(), getattr(whole, table)().to_pandas())
    worst = cut.cycle_list().to_pandas().nlargest(10, "damage")["start"]
    assert cut.channel("s").worst_cycles.as_dict()["start"].tolist() == worst.tolist()


def test_many_rows_need_no_more_memory():
    events = [record(np.cos(np.pi * np.arange(2000)) * np.linspace(size, 0, 2000)) for size in (9, 5)]
    peaks = []
    for rows in (50, 500):
        tracemalloc.start()
        assess(Schedule([(events[0], 2), (events[1], 3)] * rows), curve=CUBES)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.5 * peaks[0]


@pytest.fixture
def mixed(tmp_path):
    x = 100 * np.random.default_rng(0).normal(size=3000)
    arrays = {"stress": x, "gauge": x, "dead": 0 * x, "acc": x, "lost": x * np.nan}
    units = {"stress": "MPa", "gauge": "µm/m", "dead": "µm/m", "acc": "g", "lost": "MPa"}
    sw.write(sw.Recording.from_arrays(arrays, 10, units=units), tmp_path / "all.parquet")
    return tmp_path / "all.parquet"


@pytest.mark.parametrize(
    ("options", "counted"),
    [
        ((CUBES,), ["stress", "gauge", "acc"]),
        (("en1993:71",), ["stress"]),
        (("en1993:71", "--scale", 0.21), ["gauge"]),
    ],
)
def test_without_channels_all_are_counted_that_can_be(cli, mixed, options, counted):
    result = cli("fatigue", mixed, "--json", "--curve", *options)
    assert [channel["name"] for channel in result.json["channels"]] == counted
    assert {*result.json["skipped"], *counted} == {*sw.read(mixed)}
    assert all(repr(name) in result.err for name in result.json["skipped"])


def test_all_channels_with_a_doubt_or_one_scale_for_two_units(cli, tmp_path):
    x = np.random.default_rng(0).normal(size=3000)
    arrays = {"sound": x, "stepped": x + 500 * (np.arange(3000) > 1500)}
    sw.write(sw.Recording.from_arrays(arrays, 10, units={"sound": "kN", "stepped": "g"}), tmp_path / "a.csv")
    result = cli("fatigue", tmp_path / "a.csv", "--curve", CUBES)
    assert (result.code, "sound" in result.out, "stepped" in result.out) == (3, True, False)
    assert "--exclude step" in result.err
    assert "only one of these" in cli("fatigue", tmp_path / "a.csv", "--curve", CUBES, "--scale", 2).err
    assert "No channel can be counted" in cli("fatigue", tmp_path / "a.csv", "--curve", "en1993:71").err
