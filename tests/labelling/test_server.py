import json
import os
import resource
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx
import pytest
from filelock import FileLock

import strainwise as sw
from strainwise.events import LABELLED
from strainwise.viewer.server import Server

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
    assert post(address, "add_name", name="car").is_success
    return address


def test_everything_needs_the_token(address):
    root = address.partition("?")[0]
    assert root.startswith("http://127.0.0.1:")
    assert CLIENT.get(address).is_success
    for path in ("", "?token=", "?token=wrong", "?token=é", "wrong/plotly.js", "viewer/static/view.js", "/"):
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
    assert CLIENT.get(f"{inside(address)}/labelling/static/main.js").is_success
    assert CLIENT.get(f"{inside(address)}/viewer/static/%2e%2e/server.py").status_code == 404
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
    assert post(address, "add_name", name=name).status_code == 400


@pytest.mark.parametrize("name", ["=1+1", 'a "b", c; d', "007", "LKW ü", "NA", "'bus"])
def test_class_names_come_back_as_typed(address, table, name):
    post(address, "add_name", name=name)
    assert post(address, "change", add=[row(1, 2, name)]).json()["state"]["labels"][0]["label"] == name
    assert saved(table)[0][3] == name


def test_a_file_name_as_macos_spells_it(serve, recording, table):
    address = serve([recording.rename(recording.with_name("bru\u0308cke.parquet"))])
    post(address, "add_name", name="car")
    post(address, "change", add=[row(1, 2), row(3, 4)])
    post(address, "change", remove=[row(1, 2)])
    assert saved(table) == [("br\u00fccke.parquet", 3, 4, "car")]


def test_a_table_from_elsewhere_keeps_its_rows_and_columns(serve, table):
    original = (
        "file;start;end;label;speed;remark\nother.csv;1,5;2,5;bus;70;red\nrun.parquet;4;5;car;90;blue\n"
        "run.parquet;0;120;(labelled);;by camera\n"
    )
    table.write_text(original)
    address = serve()
    assert "labels.csv.1.bak" in post(address, "change", add=[row(11, 13, "bus")]).json()["notices"][0]
    post(address, "change", remove=[row(4, 5)], add=[row(3.9, 5, "bus")])
    edited = table.read_text()
    assert edited.splitlines() == [
        "file,start,end,label,speed,remark",
        "other.csv,1.5,2.5,bus,70,red",
        "run.parquet,3.9,5,bus,90,blue",
        "run.parquet,11,13,bus,,",
        "run.parquet,0,120,(labelled),,by camera",
    ]
    post(address, "revert", step=post(address, "change", remove=[row(3.9, 5, "bus")]).json()["step"])
    assert table.read_text() == edited
    assert [copy.read_text() for copy in table.parent.glob("*.bak")] == [original]


def test_the_first_release_s_table_and_notes_open_whole(serve, table, passages):
    table.write_text("file,start,end,label\nrun.parquet,4,5,car\nrun.parquet,60,61,car\n")
    table.with_name(".labels.csv.notes.json").write_text(
        '{"format_version":1,"classes":["van","car"],'
        '"dismissed":[{"file":"run.parquet","start":11.0,"end":13.0,"label":"(dismissed)"}]}'
    )
    address = serve()
    state = post(address, "state").json()
    assert [(entry["name"], entry["here"]) for entry in state["classes"]] == [("van", 0), ("car", 2)]
    assert ([e["start"] for e in state["dismissed"]], len(state["proposals"])) == ([11], len(passages) - 3)
    post(address, "change", remove=[row(4, 5)], add=[row(4, 5, "van")])
    assert not sw.read_events(table).labelled  # A correction leaves what the table says of the rest.
    assert "open proposals" in post(address, "change", add=[row(18, 19)]).json()["notices"][0]
    assert [(round(e.start), round(e.end)) for e in sw.read_events(table).labelled] == [(0, 25), (55, 67)]


def test_a_step_whose_label_was_changed_elsewhere_is_not_taken_back(address, table):
    first = post(address, "change", add=[row(4, 5)]).json()["step"]
    deleted = post(address, "change", remove=[row(4, 5)]).json()["step"]
    post(address, "change", add=[row(4.5, 6)])
    assert "changed elsewhere" in post(address, "revert", step=first).text
    assert "overlap" in post(address, "revert", step=deleted).text
    assert saved(table) == [("run.parquet", 4.5, 6, "car")]


def test_timestamps_of_other_files_keep_their_moment(serve, table, recording):
    stamps = "2026-03-02 08:00:04,2026-03-02 08:00:05.5,car"
    table.write_text(f"file,start,end,label\nrun.parquet,{stamps}\nother.parquet,{stamps}\n")
    post(serve(), "change", add=[row(11, 13)])
    run = sw.read(recording)
    other = sw.Recording(run.channels, "other.parquet", run.start)
    assert [(e.start, e.end) for e in sw.read_events(table).of(run)] == [(4, 5.5), (11, 13)]
    assert [(e.start, e.end) for e in sw.read_events(table).of(other)] == [(4, 5.5)]


@pytest.fixture
def command(recording, table):
    """Start the real command, and give its process. Like any user's, it must obey a file's permissions."""
    unprivileged = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    line = [*unprivileged, sys.executable, "-m", "strainwise", "label", recording, "--labels", table]
    with ExitStack() as stack:

        def start():
            process = subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        yield start


@pytest.mark.slow
def test_two_commands_on_one_table_lose_nothing_even_if_one_is_killed(command, table, passages):
    processes = command(), command()
    both = [process.stdout.readline().strip() for process in processes]
    for name in ("van", "car"):
        post(both[0], "add_name", name=name)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda i: post(both[i % 2], "change", add=[row(*passages[i][:2])]), range(12)))
    post(both[0], "change", add=[row(*passages[12][:2], "(dismissed)")])
    processes[0].kill()
    state = post(both[1], "state").json()
    processes[1].send_signal(signal.SIGINT)
    assert [own[1:3] for own in saved(table)] == [passage[:2] for passage in passages[:12]]
    assert [entry["name"] for entry in state["classes"]] == ["van", "car"]
    assert (len(state["proposals"]), len(state["labelled"])) == (3, 1)
    assert ("Traceback" in processes[1].communicate()[1], processes[1].returncode) == (False, 0)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="limits another process's file size")
def test_a_full_or_read_only_disk_and_a_locked_table_lose_nothing(command, table):
    table.write_text("file,start,end,label\n" + "".join(f"old.csv,{i},{i + 1},car\n" for i in range(500)))
    process = command()
    address = process.stdout.readline().strip()
    step = post(address, "change", add=[row(4, 5)]).json()["step"]
    files = {path: path.read_bytes() for path in table.parent.iterdir() if path.suffix != ".lock"}

    def refused(cause, what="change", **fields):
        assert (
            cause in post(address, what, **fields or {"add": [row(11, 13), row(18, 19, "(dismissed)")]}).text
        )
        assert {path: path.read_bytes() for path in table.parent.iterdir() if path.suffix != ".lock"} == files
        assert len(post(address, "state").json()["labels"]) == 1

    # Writes fail part of the way through the table, as on a full disk. The notes would still fit.
    limits = resource.prlimit(process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (4096, limits[1]))
    refused("Free some space")
    refused("Free some space", "revert", step=step)
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, limits)
    for path in (table, table.parent):
        mode = path.stat().st_mode
        path.chmod(0o555)
        refused("read-only")
        path.chmod(mode)
    with FileLock(table.with_name(".labels.csv.lock")):
        refused("locked")
    assert post(address, "revert", step=step).is_success
    assert len(saved(table)) == 500


def test_the_command_refuses_what_it_cannot_label(cli, recording, table, tmp_path, monkeypatch):
    monkeypatch.setattr(Server, "run", lambda _: pytest.fail("it started"))
    (tmp_path / "other").mkdir()
    twin = tmp_path / "other" / recording.name
    twin.write_bytes(recording.read_bytes())
    assert "Two files" in cli("label", recording, twin, "--labels", table).err
    assert "deck" in cli("label", recording, "--labels", table, "--inputs", "dekc").err
    assert "does not exist" in cli("label", recording, "--labels", tmp_path / "no" / "labels.csv").err
    (tmp_path / "back.csv").write_text(
        "time [s],a\n" + "".join(f"{i % 150 / 10},{i % 7}\n" for i in range(200))
    )
    assert "backwards" in cli("label", tmp_path / "back.csv", "--labels", table).err
    table.write_text(json.dumps({"not": "labels"}))
    assert "labels.csv" in cli("label", recording, "--labels", table).err
