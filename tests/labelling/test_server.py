import json
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

import strainwise as sw
from strainwise.events import LABELLED
from strainwise.labelling import Server

CLIENT = httpx.Client(trust_env=False, headers={"Connection": "close"}, timeout=60)


def inside(address):
    return address.replace("?token=", "")


def post(address, what, **fields):
    return CLIENT.post(f"{inside(address)}/api/{what}", json={"file": 0, **fields})


def row(start, end, label="car"):
    return {"start": start, "end": end, "label": label}


def saved(table):
    return [(event.file, event.start, event.end, event.label) for event in sw.read_events(table)]


@pytest.fixture
def address(serve):
    address = serve()
    assert post(address, "class", name="car").is_success
    return address


def test_everything_needs_the_token(address):
    root = address.partition("?")[0]
    assert root.startswith("http://127.0.0.1:")
    assert CLIENT.get(address).is_success
    for path in ("", "?token=", "?token=wrong", "?token=é", "wrong/plotly.js", "static/main.js", "/"):
        assert CLIENT.get(root + path).status_code == 403
    assert CLIENT.post(root + "api/state", json={"file": 0}).status_code == 403


@pytest.mark.parametrize(
    "header", [{"Host": "example.org"}, {"Origin": "http://example.org"}, {"Origin": "http://127.0.0.1:1"}]
)
def test_other_hosts_and_origins_are_refused_even_with_the_token(address, table, header):
    change = {"file": 0, "add": [row(1, 2)]}
    assert CLIENT.post(f"{inside(address)}/api/change", json=change, headers=header).status_code in (400, 403)
    assert not table.exists()


def test_only_the_given_files_are_served(address, recording):
    assert CLIENT.get(f"{inside(address)}/static/main.js").is_success
    assert CLIENT.get(f"{inside(address)}/static/%2e%2e/server.py").status_code == 404
    for file in (1, -1, str(recording)):
        assert post(address, "state", file=file).status_code == 400


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"add": [row(1.5, 3)]}, "overlap"),
        ({"add": [row(5, 4)]}, "end after"),
        ({"add": [row(500, 501)]}, "no sample"),
        ({"add": [row(4, 5, "tram")]}, "no class"),
        ({"remove": [row(1, 2), row(7, 8)]}, "changed elsewhere"),
    ],
)
def test_a_refused_change_leaves_the_table_as_it_was(address, table, change, cause):
    post(address, "change", add=[row(1, 2)])
    assert cause in post(address, "change", **change).text
    assert saved(table) == [("run.parquet", 1, 2, "car")]


@pytest.mark.parametrize("name", ["", " ", "CAR", "n/a", LABELLED, "a\nb", "x" * 81])
def test_unusable_class_names_are_refused(address, name):
    assert post(address, "class", name=name).status_code == 400


@pytest.mark.parametrize("name", ["=1+1", 'a "b", c; d', "007", "LKW ü", "NA", "'bus"])
def test_class_names_come_back_as_typed(address, table, name):
    post(address, "class", name=name)
    assert post(address, "change", add=[row(1, 2, name)]).json()["labels"][0]["label"] == name
    assert saved(table)[0][3] == name


def test_a_file_name_as_macos_spells_it(serve, recording, table):
    address = serve([recording.rename(recording.with_name("bru\u0308cke.parquet"))])
    post(address, "class", name="car")
    post(address, "change", add=[row(1, 2), row(3, 4)])
    post(address, "change", remove=[row(1, 2)])
    assert saved(table) == [("br\u00fccke.parquet", 3, 4, "car")]


def test_two_servers_writing_at_once_lose_nothing(serve, address, table):
    both = (address, serve())
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda i: post(both[i % 2], "change", add=[row(i, i + 1)]), range(24)))
    assert [start for _, start, _, _ in saved(table)] == list(range(24))


@pytest.mark.filterwarnings("ignore:labels.csv is now saved")
def test_a_table_from_elsewhere_loses_neither_rows_nor_remarks(serve, table):
    original = "file;start;end;label;remark\nother.csv;1,5;2,5;bus;red\nrun.parquet;4;5;car;blue\n"
    table.write_text(original)
    post(serve(), "change", add=[row(11, 13, "bus")])
    post(serve(), "change", remove=[row(4, 5)])
    assert saved(table) == [("other.csv", 1.5, 2.5, "bus"), ("run.parquet", 11, 13, "bus")]
    assert [copy.read_text() for copy in table.parent.glob("*.bak")] == [original]


@pytest.mark.filterwarnings("ignore:labels.csv is now saved")
def test_timestamps_of_other_files_keep_their_moment(serve, table, recording):
    stamps = "2026-03-02 08:00:04,2026-03-02 08:00:05.5,car"
    table.write_text(f"file,start,end,label\nrun.parquet,{stamps}\nother.parquet,{stamps}\n")
    post(serve(), "change", add=[row(11, 13)])
    run = sw.read(recording)
    other = sw.Recording(run.channels, "other.parquet", run.start)
    assert [(e.start, e.end) for e in sw.read_events(table).of(run)] == [(4, 5.5), (11, 13)]
    assert [(e.start, e.end) for e in sw.read_events(table).of(other)] == [(4, 5.5)]


def test_a_killed_command_loses_nothing(recording, table, passages):
    def session(work, end):
        command = [sys.executable, "-m", "strainwise", "label", recording, "--labels", table]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
            try:
                result = work(process.stdout.readline().strip())
            finally:
                process.send_signal(end)
            return result, process.communicate()[1], process.returncode

    def label(address):
        for name in ("van", "car"):
            post(address, "class", name=name)
        post(address, "change", add=[row(4, 5)])
        post(address, "change", add=[row(11, 13, "(dismissed)")])

    session(label, signal.SIGKILL)
    state, errors, code = session(lambda address: post(address, "state").json(), signal.SIGINT)
    assert saved(table) == [("run.parquet", 4, 5, "car")]
    assert [entry["name"] for entry in state["classes"]] == ["van", "car"]
    assert len(state["proposals"]) == len(passages) - 2
    assert (code, "Traceback" in errors) == (0, False)


def test_the_command_refuses_what_it_cannot_label(cli, recording, table, tmp_path, monkeypatch):
    monkeypatch.setattr(Server, "run", lambda _: pytest.fail("it started"))
    (tmp_path / "other").mkdir()
    twin = tmp_path / "other" / recording.name
    twin.write_bytes(recording.read_bytes())
    assert "Two files" in cli("label", recording, twin, "--labels", table).err
    assert "deck" in cli("label", recording, "--labels", table, "--inputs", "dekc").err
    assert "does not exist" in cli("label", recording, "--labels", tmp_path / "no" / "labels.csv").err
    table.write_text(json.dumps({"not": "labels"}))
    assert "labels.csv" in cli("label", recording, "--labels", table).err
