"""Damaged files give a recording or a message, and never a crash. Set STRAINWISE_FUZZ for a longer run."""

import os
import random
import warnings

import pytest

from strainwise import StrainwiseError, StrainwiseWarning, io

ROUNDS = int(os.environ.get("STRAINWISE_FUZZ", 40))
SCRAPS = [
    b"",
    b"\n",
    b"\r",
    b'"',
    b",",
    b";",
    b"\t",
    b" ",
    b"\0",
    b"-",
    b".",
    b":",
    b"e999",
    b"9" * 30,
    b"\xff",
    b"nan",
    b"0",
]


def damaged(data, rng, reach):
    data = bytearray(data)
    for _ in range(rng.randint(1, 4)):
        at, scrap = rng.randrange(min(len(data), reach) + 1), rng.choice(SCRAPS)
        data[at : at + rng.choice([0, 1, len(scrap), len(scrap), 20])] = scrap
    return data[: rng.randrange(len(data))] if rng.random() < 0.15 else data


def survives(read, data, path, reach):
    rng = random.Random(path.name)
    for _ in range(ROUNDS):
        path.write_bytes(damaged(data, rng, reach))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", StrainwiseWarning)
            try:
                read(path)
            except StrainwiseError as error:
                # The net under other people's parsers must not be what catches a fault of ours.
                assert "cannot be read as" not in str(error)  # noqa: PT017
                assert path.name in str(error)  # noqa: PT017


@pytest.mark.parametrize(
    "name", ["plain.csv", "catman.txt", "toa5.dat", "labview.lvm", "int16.rsp", "int16.bin"]
)
def test_recordings(name, sample_of, tmp_path):
    data = sample_of(name).read_bytes()
    if not name.startswith("int16"):
        data = b"".join(data.splitlines(keepends=True)[:30]).replace(b"3072", b"16").replace(b"1024", b"12")
    survives(io.read, data, tmp_path / name, 4096)


def test_label_tables(tmp_path):
    data = b"file,start,end,label,confidence\na.csv,1.5,2.5,car,0.9\n"
    data += b"a.csv,2024-03-15 14:00:01+01:00,15/03/2024 14:00:03Z,bus,\n"
    survives(io.read_events, data, tmp_path / "labels.csv", len(data))
