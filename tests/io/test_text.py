"""Tables as people, spreadsheets and loggers save them."""

from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest

from strainwise import StrainwiseError, StrainwiseWarning, io, units
from strainwise.io.text import lines

FORCE = [1234.5, -2.25, 0.125, -1500.75]
CLEAN = "time,force [kN],µ\n0.0,1234.5,1\n0.1,-2.25,2\n0.2,0.125,4\n0.3,-1500.75,8\n"
HEADER, BODY = CLEAN.split("\n", 1)
GERMAN = CLEAN.replace(",", ";").replace(".", ",")

SPELLINGS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": GERMAN,
    "decimal commas and tabs": GERMAN.replace(";", "\t"),
    "decimal commas and spaces": GERMAN.replace(";", " "),
    "quoted decimal commas": '"' + GERMAN.replace(";", '","').replace("\n", '"\n"')[:-1],
    "points in the time only": "time;force [kN];µ\n0.0;1234,5;1\n0.1;-2,25;2\n0.2;0,125;4\n0.3;-1500,75;8\n",
    "spaces": CLEAN.replace(",", " "),
    "aligned columns": "".join(f"  {line.replace(',', '    ')} \n" for line in CLEAN.splitlines()),
    "padded cells": CLEAN.replace(",", " , "),
    "pipes": CLEAN.replace(",", "|"),
    "windows": CLEAN.replace("\n", "\r\n"),
    "doubled returns": CLEAN.replace("\n", "\r\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators in the rows only": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "empty rows": CLEAN.replace("\n0.2", "\n\n  \n,,\n0.2") + ",,\n\n",
    "titles": "Test 7, rig B,\n15.03.2024,,\nTime,14:00:05,\nSample rate,10,\n,,\n" + CLEAN,
    "many settings": "".join(f"Setting {i},{i}\n" for i in range(60)) + CLEAN,
    "numpy header": "# Exported 2024-03-15\n# " + CLEAN,
    "comments": CLEAN.replace("\n0.1", "\n# 5 bolts retightened\n0.1"),
    "separator line": "sep=;\n" + GERMAN,
    "units row": "time,force,µ\ns,kN,-\n" + BODY,
    "bracketed units row": "Time,force,µ\n[s],[kN],[]\n" + BODY,
    "labelled units row": "time,force,µ\nUnit,kN,\n" + BODY,
    "round brackets": "Time (s),force (kN),µ\n" + BODY,
    "slashed units": "t / s,force / kN,µ\n" + BODY,
    "heading over two lines": 'TIME,"force\n[kN]",µ\n' + BODY,
    "repeated header": CLEAN.replace("0.2,", HEADER + "\n0.2,"),
    "milliseconds": "time_ms,force [kN],µ\n0,1234.5,1\n100,-2.25,2\n200,0.125,4\n300,-1500.75,8\n",
    "time last": "µ,force [kN],Zeit [s]\n1,1234.5,0\n2,-2.25,.1\n4,.125,.2\n8,-1500.75,.3\n",
    "pandas row numbers": "".join(
        f"{i - 1 if i else ''},{line}\n" for i, line in enumerate(CLEAN.splitlines())
    ),
    "pandas time index": CLEAN.removeprefix("time"),
    "remarks": "".join(f'{line},"a; b, 3\nc"\n' for line in CLEAN.splitlines()),
    "stray remark": CLEAN.replace(",2\n", ",2,bolt 5 loose\n"),
    "exponents": CLEAN.replace("1234.5", "1.2345E+003").replace("0.125", "+1.25D-01"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "thousands points": GERMAN.replace("1234", "1.234").replace("1500", "1\u00a0500"),
    "other minus signs": CLEAN.replace("-2.25", "−2.25").replace("-1500.75", "(1500.75)"),
    "end-of-file mark": CLEAN + "\x1a",
    "units after commas": "Time, s;force, kN;µ\n" + GERMAN.split("\n", 1)[1],
    "pandas durations": CLEAN.replace("\n0.", "\n0 days 00:00:00."),
    "units row that names seconds": "Time,force,µ\n(sec),(kN),(-)\n" + BODY,
    "bracketed units row in words": "Zeit,force,µ\n[seconds],[kN],[]\n" + BODY,
    "time known by its unit": "X,force,µ\nSecond,kN,\n" + BODY,
    "x in ms": "x [ms],force [kN],µ\n0,1234.5,1\n100,-2.25,2\n200,0.125,4\n300,-1500.75,8\n",
    "settings to the right": CLEAN.replace(",1\n", ",1,,Gain,5\n")
    .replace(",2\n", ",2,,Range,10\n")
    .replace("µ\n", "µ,,,\n"),
    "footer": CLEAN + "End of test\n",
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_spellings_give_the_clean_result(name, saved):
    recording = io.read(saved(SPELLINGS[name]))
    assert sorted(recording.names) == ["force", "µ"]
    force = recording.channel("force")
    assert (force.values.tolist(), force.unit, force.rate, force.starts) == (FORCE, "kN", 10, ((0, 0.0),))
    assert recording["µ"].tolist() == [1, 2, 4, 8]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
@pytest.mark.parametrize("heading", ["Dehnung [µm/m]", "Brücke [°C]", "a [m/s²]"])
def test_encodings(encoding, heading, saved):
    channel = io.read(saved(f"time\t{heading}\n0\t1\n1\t2\n", encoding)).channels[0]
    assert (f"{channel.name} [{channel.unit}]", channel.values.tolist()) == (heading, [1, 2])


@pytest.mark.parametrize(
    "pattern",
    [
        "2024-03-15 14:00:0{}.5",
        "2024-03-15T14:00:0{},500",
        "2024/03/15 14:00:0{}.5",
        "15.03.2024 14:00:0{},5",
        "15.03.24 14:00:0{}.5",
        "15/03/2024 14:00:0{}.5",
        "3/15/2024 2:00:0{}.5 PM",
        "15-Mar-2024 14:00:0{}.5",
        "March 15, 2024 14:00:0{}.5",
        "15.03.2024;14:00:0{},5",
    ],
)
def test_timestamps(pattern, saved):
    header = "Date;Time;a\n" if ";" in pattern else "Timestamp;a\n"
    recording = io.read(saved(header + "".join(f"{pattern.format(i)};{i}\n" for i in (0, 2, 4, 6))))
    assert (recording.start, recording.rate, recording.names) == (
        datetime(2024, 3, 15, 14, 0, 0, 500_000),
        0.5,
        ["a"],
    )


@pytest.mark.parametrize("heading", ["R [kΩ]", "ε [μm/m]"])
def test_one_greek_letter_is_read_as_utf_8(heading, saved):
    test_encodings("utf-8", heading, saved)


def test_the_end_of_summer_time_is_no_break_where_the_zone_is_given(saved):
    stamps = ["02:59:58+02:00", "02:59:59+02:00", "02:00:00+01:00", "02:00:01+01:00"]
    recording = io.read(saved("time,a\n" + "".join(f"2024-10-27T{stamp},1\n" for stamp in stamps)))
    assert (recording.start, len(recording.channels[0].starts)) == (
        datetime(2024, 10, 27, 0, 59, 58, tzinfo=UTC),
        1,
    )


@pytest.mark.parametrize(("before", "after"), [("03/04/2024", "04/04/2024"), ("04/03/2024", "04/04/2024")])
def test_midnight_settles_the_order_of_day_and_month(before, after, saved):
    recording = io.read(saved(f"time,a\n{before} 23:59:58,1\n{before} 23:59:59,2\n{after} 00:00:00,3\n"))
    assert (recording.start, recording.channels[0].starts) == (datetime(2024, 4, 3, 23, 59, 58), ((0, 0.0),))


def test_a_date_that_could_be_either_is_not_guessed(saved):
    with pytest.warns(StrainwiseWarning, match="day or the month first"):
        recording = io.read(saved("time,a\n03/04/2024 10:00:00,1\n03/04/2024 10:00:01,2\n"))
    assert (recording.start, recording.rate) == (None, 1)


def test_a_time_of_day_runs_on_past_midnight(saved):
    channel = io.read(saved("time,a\n23:59:59.0,1\n23:59:59.5,2\n00:00:00.0,3\n")).channels[0]
    assert (channel.rate, channel.starts) == (2, ((0, 0.0),))


@pytest.mark.parametrize(
    ("first", "step", "start"),
    [
        (1710511200, 0.5, datetime(2024, 3, 15, 14, tzinfo=UTC)),
        (1710511200000, 500, datetime(2024, 3, 15, 14, tzinfo=UTC)),
        (45366 + 14 / 24, 0.5 / 86400, datetime(2024, 3, 15, 14)),
        (45366.5, 0.5, None),
    ],
)
def test_clocks_without_a_unit(first, step, start, saved):
    recording = io.read(saved("time,a\n" + "".join(f"{first + i * step:.10f},{i}\n" for i in range(50))))
    assert (recording.rate, recording.start) == (2, start)


@pytest.mark.parametrize(("step", "rate"), [(10, 100), (1, 250)])
def test_the_rate_says_what_a_time_without_a_unit_counts(step, rate, saved):
    path = saved("time,a\n" + "".join(f"{i * step},{i}\n" for i in (0, 1, 2, 3, 10, 11, 12)))
    assert io.read(path, rate=rate).channels[0].starts == ((0, 0.0), (4, pytest.approx(10 / rate)))


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("1.5\n-2\n3\n", {"column_1": [1.5, -2, 3]}),
        ("1,05\n-2,5\n3\n", {"column_1": [1.05, -2.5, 3]}),
        ("a\n1,5\n-2,5\n3,5\n", {"a": [1.5, -2.5, 3.5]}),
        ("a,b\n1,5\n-2,5\n3,5\n", {"a": [1, -2, 3], "b": [5, 5, 5]}),
        ("# Made 2024-03-15\na\n1\n5\n", {"a": [1, 5]}),
        ("7.5 1\n-2 5\n3 2\n", {"column_1": [7.5, -2, 3], "column_2": [1, 5, 2]}),
        ("0,1\n7.5,1.5\n-2.0,5.5\n", {"0": [7.5, -2], "1": [1.5, 5.5]}),
        ("T [°C],a\n20,1\n21,5\n22,2\n", {"T": [20, 21, 22], "a": [1, 5, 2]}),
        ("T,a\n20,1\n19,5\n22,2\n", {"T": [20, 19, 22], "a": [1, 5, 2]}),
        ("Time [samples],a\n0,1\n1,5\n", {"Time": [0, 1], "a": [1, 5]}),
        ("a,b\n1,2\n,\n3,4\n,\n", {"a": [1, np.nan, 3], "b": [2, np.nan, 4]}),
        ('a\n""\n1\n""\n3\n', {"a": [np.nan, 1, np.nan, 3]}),
        ("a,b\nfoo,foo\n1,2\n3,5\n", {"a": [1, 3], "b": [2, 5]}),
        ("0,7.5\n100,2.5\n200,1.5\n", {"column_2": [7.5, 2.5, 1.5]}),
        ("Run of the big rig\n7.5 1\n-2 5\n", {"column_1": [7.5, -2], "column_2": [1, 5]}),
        ("a,a\n1,2\n3,4\n", {"a": [1, 3], "a #2": [2, 4]}),
    ],
)
def test_tables_without_a_clock(text, columns, saved):
    with pytest.raises(StrainwiseError, match="Give the sampling rate with rate="):
        io.read(saved(text))
    recording = io.read(saved(text), rate=10)
    np.testing.assert_equal({name: recording[name].tolist() for name in recording.names}, columns)


def test_without_a_header_an_even_first_column_is_the_clock(saved):
    recording = io.read(saved(BODY))
    assert (recording.rate, recording["column_2"].tolist()) == (10, FORCE)


@pytest.mark.parametrize("comment", ["# t | gauges:2", "# rate = 10", "% sampled at 10", "# rig: left side"])
def test_a_comment_is_not_names(comment, saved):
    recording = io.read(saved(f"{comment}\n{BODY.replace(',', ' ')}"))
    assert (recording.names, recording.rate) == (["column_2", "column_3"], 10)


def test_a_comment_that_may_be_names_is_pointed_out(saved):
    assert io.read(saved("# t a b\n" + BODY.replace(",", " "))).names == ["a", "b"]
    with pytest.warns(StrainwiseWarning, match="comment on line 1 has a word for each column"):
        assert io.read(saved("# ax ay az\n" + BODY.replace(",", " ")), rate=10).names == ["ax", "ay", "az"]


def test_settings_to_the_left(saved):
    sides = ["Record Length,4,,", "Source,CH1,,", "Scale,0.5,,", *[",,,"] * 17]
    recording = io.read(saved("".join(f"{side}{i / 10},{i % 3},\n" for i, side in enumerate(sides))))
    assert (recording.names, recording.rate, len(recording["column_5"])) == (["column_5"], 10, 20)


@pytest.mark.parametrize("unit", ["um\\m", "µStrain", "micro-strain", "μɛ"])
def test_strain_as_loggers_spell_it(unit, saved):
    channel = io.read(saved(f"time,gauge ({unit})\n0,1\n1,2\n")).channels[0]
    assert (channel.name, units.factor(channel.unit, "µm/m")) == ("gauge", 1)


@pytest.mark.parametrize(
    ("step", "rate"), [("0.000195", 5120), ("0.000039", 25_600), ("0.003000", 1 / 0.003)]
)
def test_lvm_prints_its_step_to_six_decimals(step, rate, sample_of, saved):
    text = sample_of("labview.lvm").read_text("cp1252").replace("0.005000", step)
    assert io.read(saved(text)).rate == pytest.approx(rate)


def test_two_numbers_are_not_a_date(saved):
    for separator in (",", ", ", " "):
        recording = io.read(saved("".join(f"{1 + i / 10}{separator}{10 + i}\n" for i in range(9))))
        assert (recording.rate, recording["column_2"][-1]) == (10, 18)


def test_channels_may_be_named_by_numbers(saved):
    assert io.read(saved("time,101,102\n" + BODY))["101"].tolist() == FORCE


def test_each_channel_goes_by_its_own_time_column(saved):
    recording = io.read(saved("Time,a,Time,b\n0,1,0.5,7\n0.1,2,1.5,8\n0.2,3,,\n"))
    assert [(c.rate, c.starts, c.values.tolist()) for c in recording.channels] == [
        (10, ((0, 0.0),), [1, 2, 3]),
        (1, ((0, 0.5),), [7, 8]),
    ]


def test_a_second_timer_beside_the_clock_is_a_channel(saved):
    recording = io.read(saved("Time [s],Step time [s],a\n0,5,1\n1,7,2\n2,9,3\n"))
    assert [(channel.name, channel.rate) for channel in recording.channels] == [("Step time", 1), ("a", 1)]


@pytest.mark.parametrize("cell", ["", "NaN", '"NAN"', "n/a", "#DIV/0!", "#N/A", "inf", "-", "1.#QNAN"])
@pytest.mark.parametrize("row", [0, 2])
def test_missing_values_stay_in_their_place(cell, row, saved):
    values = io.read(saved(CLEAN.replace(str(FORCE[row]), cell)))["force"]
    np.testing.assert_array_equal(values, [np.nan if i == row else v for i, v in enumerate(FORCE)])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("0.125", "OVER"), "'OVER' on line 4"),
        (CLEAN + "Total,-268.375,15\n", "from line 6 on are a footer"),
        (CLEAN.replace(",2\n", "\n"), "short rows, such as line 3"),
        (CLEAN.replace("0.125", "-1000000"), "catman's mark for no value"),
    ],
)
def test_what_is_passed_over_is_said(text, message, saved):
    with pytest.warns(StrainwiseWarning, match=message):
        values = io.read(saved(text))["force"]
    assert (len(values), np.nanmin(values), np.nanmax(values)) == (4, -1500.75, 1234.5)


@pytest.mark.parametrize("channels", [None, ["force"]])
@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("0.125", "0.1.25"), "line 4 has '0.1.25' for 'force'"),
        (CLEAN.replace("0.125", "0,125"), "line 4 has 4 cells"),
        (CLEAN.replace("0.2,", ","), "line 4 has values but no time"),
        (CLEAN.replace("0.125", '"0.125'), "line 4"),
        (CLEAN[:-6], "line 5 has 2 of 3 values"),
        (CLEAN.replace(".", ","), "header names 3 columns, but the rows have 5"),
        ("time;force\n0;700\n1;1,400\n2;2,100\n", "1,400 may be decimal or may group thousands"),
        ("time\tforce\n0\t700\n1\t1.400\n2\t2.100\n", "1.400 may be decimal or may group thousands"),
        ("1,5\n2,7\n", "1,5 may be one number or two"),
        ("time big force\n0 1\n1 2\n", "3 words for 2 columns"),
        (HEADER, "holds no samples"),
        ("x" * (1 << 21), "line of over 1 MB"),
    ],
    ids=lambda value: value[:40],
)
def test_doubts_and_damage_are_named(text, message, channels, saved):
    with pytest.raises(StrainwiseError, match=message):
        io.read(saved(text), channels)


def test_asking_for_a_text_column_says_what_it_is(saved):
    with pytest.raises(StrainwiseError, match="'state' holds text"):
        io.read(saved("time,a,state\n0,1,on\n1,2,off\n"), ["state"])


@pytest.mark.parametrize("name", ["clean", "decimal commas", "empty rows", "remarks", "old mac", "footer"])
def test_the_size_of_blocks_does_not_matter(name, saved, monkeypatch):
    for size in (1, 9, 25):
        monkeypatch.setattr(lines, "BLOCK_BYTES", size)
        assert io.read(saved(SPELLINGS[name]))["force"].tolist() == FORCE


def test_decimals_that_first_appear_far_down(saved):
    text = "time;a\n" + "".join(f"{i};0\n" for i in range(2000)) + "2000;1,25\n"
    assert io.read(saved(text))["a"][-1] == 1.25


def test_catman_no_value_is_missing(sample_of, saved):
    text = sample_of("catman.txt").read_text("cp1252").replace("\n0,000\t5,000\t", "\n0,000\t-1000000\t")
    recording = io.read(saved(text, "cp1252"))
    assert np.flatnonzero(np.isnan(recording["force"])).tolist() == [0]
    assert recording.start == datetime(2024, 3, 15, 14)


def test_a_pause_between_lvm_segments_is_a_gap(sample_of, saved):
    text = sample_of("labview.lvm").read_text("cp1252").replace("14:00:10.24", "14:01:10.24")
    assert io.read(saved(text)).channels[0].starts == ((0, 0.0), (2048, pytest.approx(70.24)))


@pytest.mark.parametrize("header", ["time,force [N],µ", "time,µ,force [kN]", "\ufefftime,a,b", "s,N,mm"])
def test_a_further_table_under_another_header_is_refused(header, saved):
    with pytest.raises(StrainwiseError, match="line 6 heads a further table"):
        io.read(saved(f"{CLEAN}{header}\n{BODY}"))
    assert io.read(saved(f"{CLEAN}\ufeff{CLEAN}"))["force"].tolist() == 2 * FORCE


@pytest.mark.parametrize(("key", "names"), [("variable", "ab"), ("Sensor ID", "123")])
def test_channels_that_take_turns_in_one_column_are_refused(key, names, saved):
    rows = "".join(f"{time / 10},{name},{time * n}\n" for time in range(60) for n, name in enumerate(names))
    path = saved(f"time,{key},value\n{rows}")
    with pytest.raises(StrainwiseError, match=f"several rows for each time, and '{key}'"):
        io.read(path)
    pl.read_csv(path).write_parquet(path := path.with_suffix(".parquet"))
    with pytest.raises(StrainwiseError, match="several rows for each time"):
        io.read(path)


def test_a_counter_beside_a_coarse_clock_is_no_channel_name(saved):
    rows = "".join(f"{row // 10},{row % 10},ok,{row}\n" for row in range(600))
    assert io.read(saved(f"time,sample,state,value\n{rows}")).rate == 10
