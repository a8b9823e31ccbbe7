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
