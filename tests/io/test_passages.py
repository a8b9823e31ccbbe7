from datetime import UTC, datetime

import pytest

from strainwise import Event, Events, Recording, StrainwiseError, StrainwiseWarning, io

CLEAN = "file,start,end,label\nrun.csv,1.5,2.25,Lkw groß\nrun.csv,1200,1203.5,car\n"
EVENTS = Events([Event("run.csv", 1.5, 2.25, "Lkw groß"), Event("run.csv", 1200, 1203.5, "car")])


def recording(start):
    return Recording.from_arrays({"a": [0, 1]}, 1, name="run.csv", start=start)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", ";").replace(".5", ",5").replace(".25", ",25").replace("1200", "1.200,0"),
        CLEAN.replace(",", "\t").replace("\n", "\r"),
        CLEAN.replace(",", " , ").replace("\n", ",\r\n") + ",,,\n\n",
        "Labels of March,,,\n\n" + CLEAN.replace("file,start,end,label", "File name,Start [s],END,Class"),
        CLEAN.replace("label\n", "label\n,s,s,\n# checked\n"),
        "label,end_ms,start_ms,file,remark\nLkw groß,2250,1500,run.csv,\n"
        'car,1203500,1200000,run.csv,"a, b"\n',
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_spellings(text, encoding, saved):
    assert io.read_events(saved(text, encoding)) == EVENTS


def test_an_accent_far_down_the_table(saved):
    text = "file,start,end,label\n" + "run.csv,1,2,car\n" * 5000 + "run.csv,3,4,Lkw groß\n"
    assert io.read_events(saved(text, "cp1252"))[-1].label == "Lkw groß"


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("run.csv,5,4,car", "line 4 ends at 4, which is not after its start at 5"),
        ("run.csv,soon,4,car", "line 4 has 'soon' for start"),
        ("run.csv,nan,4,car", "line 4 has 'nan' for start"),
        ("run.csv,3,,car", "line 4 has no end"),
        ("run.csv,3,4", "line 4 has no label"),
        ("run.csv,3,5,4,5,car", "line 4 does not have the header's 4 cells"),
        ('run.csv,3,4,"car\nrun.csv,5,6,bus', "line 4 does not have the header's 4 cells"),
        ("run.csv,3,2024-03-15 14:00:00,car", "line 4 gives its start and its end in different forms"),
        ("run.csv,03/04/2024 14:00:00,03/04/2024 14:00:02,car", "line 4 .* day or the month first"),
        ("run.csv,2024-02-30 14:00:00,2024-02-30 14:00:02,car", "line 4 has '2024-02-30"),
    ],
)
def test_bad_rows_are_named_by_line(row, message, saved):
    with pytest.raises(StrainwiseError, match=message):
        io.read_events(saved(CLEAN + row + "\n"))


def test_a_missing_column_is_named(saved):
    with pytest.raises(StrainwiseError, match="no column 'end'"):
        io.read_events(saved("file,start,label\nrun.csv,1,car\n"))


def test_timestamps_and_seconds_in_one_table(saved):
    events = io.read_events(saved(CLEAN + "run.csv,2024-03-15 15:00:10.5+01:00,2024-03-15T14:00:12Z,bus\n"))
    found = events.of(recording(datetime(2024, 3, 15, 14, tzinfo=UTC)))
    assert [(event.start, event.end) for event in found] == [(1.5, 2.25), (10.5, 12), (1200, 1203.5)]
    with pytest.raises(StrainwiseError, match="does not say when it starts"):
        events.of(recording(None))
    with pytest.warns(StrainwiseWarning, match="Only one of run.csv and its labels has a time zone"):
        assert events.of(recording(datetime(2024, 3, 15, 15)))[1].start == 10.5


def test_a_slip_of_case_is_not_a_new_class(saved):
    with pytest.warns(StrainwiseWarning, match="'Car' is read as 'car'"):
        events = io.read_events(saved(CLEAN + "run.csv,5,6,Car\nrun.csv,7,8,car\n"))
    assert events.counts() == {"Lkw groß": 1, "car": 3}


def test_round_trip_keeps_text_as_text(tmp_path):
    labels = ["007", "NA", "=1+1", "'bus", "'=x", "-5", "@a", 'a,"b"', "two\nlines", "(labelled)", "# 5"]
    rows = [Event("+run.csv", i, i + 0.123456789, label, 0.5) for i, label in enumerate(labels)]
    events = Events([*rows, Event("#1.csv", 0.0, 1.5, "car", None, datetime(2024, 3, 15, 14, tzinfo=UTC))])
    io.write_events(events, tmp_path / "events.csv")
    assert io.read_events(tmp_path / "events.csv") == events
    assert ",'=1+1," in (tmp_path / "events.csv").read_text()


def test_an_empty_table(tmp_path):
    io.write_events(Events(), tmp_path / "events.csv")
    assert len(io.read_events(tmp_path / "events.csv")) == 0


VEHICLES = "file,start,end,lane,speed,weight,axle_loads,spacings\nrun.csv,1,2.5,1,72.5,150,60 90,4.2\n"
LORRY = Event("run.csv", 1, 2.5, lane="1", speed=72.5, weight=150, axle_loads=(60, 90), spacings=(4.2,))


def test_vehicles_need_no_label_and_are_written_as_they_were(saved, tmp_path):
    text = (
        VEHICLES.replace("spacings", "spacings,note,note").replace("4.2", '4.2,-3,"a, b"')
        + "b.csv,3,4,,,,,,,'=1\n"
    )
    events = io.read_events(saved(text))
    assert events == Events([LORRY, Event("b.csv", 3, 4)])
    assert events[0].other == (("note", "-3"), ("note", "a, b"))
    io.write_events(events, tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == text
    german = VEHICLES.replace(",", ";").replace(".5", ",5").replace(".2", ",2")
    assert io.read_events(saved(german)) == Events([LORRY])


@pytest.mark.parametrize(
    "header",
    [
        "Speed [mph],Weight (t),Axle loads [kg],spacings [ft]",
        "speed,weight,axle_loads,spacings\n,s,s,mph,t,kg,ft",
    ],
)
def test_units_of_a_vehicle_are_converted(header, saved):
    (found,) = io.read_events(saved(f"file,start,end,{header}\nrun.csv,1,2,50,10,4000 6000,10\n"))
    figures = (found.speed, found.weight, *found.axle_loads, *found.spacings)
    assert figures == pytest.approx((80.4672, 98.0665, 39.2266, 58.8399, 3.048))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("60 90", "60 45 45", "line 2 has 3 axle loads, which need 2 spacings, not 1"),
        ("60 90", "60/90", "line 2 has '60/90' for axle_loads"),
        ("72.5", "fast", "line 2 has 'fast' for speed"),
        ("weight", "weight [tons]", "weight cannot be converted from 'tons'"),
    ],
)
def test_bad_vehicles_are_refused(old, new, message, saved):
    with pytest.raises(StrainwiseError, match=message):
        io.read_events(saved(VEHICLES.replace(old, new)))


def test_vehicles_after_pandas_and_a_spreadsheet(saved):
    with pytest.warns(StrainwiseWarning, match="line 3 is a total"):
        events = io.read_events(saved(VEHICLES.replace(",1,72", ",1.0,72") + "Total,1,2.5,,,150\n"))
    assert events == Events([LORRY])


def test_remarks_under_a_figures_heading_stay_remarks(saved, tmp_path):
    text = "file,start,end,label,lane,speed\nrun.csv,1,2,car,left or right,slow\nrun.csv,3,4,car,,50\n"
    events = io.read_events(saved(text))
    assert [(e.speed, e.other) for e in events] == [(None, (("speed", "slow"),)), (None, (("speed", "50"),))]
    io.write_events(events, tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == text


def test_a_folder_in_front_of_the_file(tmp_path):
    for folder in ("train", "test"):
        (tmp_path / folder).mkdir()
        io.write(recording(None), tmp_path / folder / "run.csv")
    run = io.read(tmp_path / "test/run.csv")

    def found(*files):
        return [e.label for e in Events(Event(file, 1, 2, file) for file in files).of(run)]

    assert found("D:\\old\\run.csv", "old/rerun.csv") == ["D:\\old\\run.csv"]
    assert found("train/run.csv", "./test/run.csv", "run.csv") == ["./test/run.csv", "run.csv"]
    assert found("C:\\x\\old\\run.csv", "C:\\x\\test\\run.csv") == ["C:\\x\\test\\run.csv"]
    assert found("train/run.csv") == []
    with pytest.raises(StrainwiseError, match=r"a/run\.csv and b/run\.csv"):
        found("a/run.csv", "b/run.csv")


def test_a_folder_leaves_out_passage_tables(saved, tmp_path):
    saved(VEHICLES, name="vehicles.csv")
    run = saved("File: a, start 14:00, end 15:00\ntime,a\n0,1\n1,2\n")
    assert io.expand(tmp_path) == [run]


def test_in_a_notebook():
    events = Events([LORRY, *[Event("run.csv", 3, 4, "<b>car")] * 500])
    assert repr(events).startswith("501 passages: 500 <b>car\nfile")
    assert len(repr(events)) < 1500
    assert "<b>" not in events._repr_html_()
    assert events.to_pandas().loc[0, ["end", "axle_loads"]].tolist() == [2.5, (60, 90)]
    assert [(trace.name, trace.x[:2]) for trace in events.plot().data] == [
        ("passage", (1, 2.5)),
        ("&lt;b&gt;car", (3, 4)),
    ]
