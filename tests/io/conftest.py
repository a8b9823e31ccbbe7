"""One known recording, written in every format by something other than Strainwise."""

import gzip
import struct
import zipfile

import h5py
import numpy as np
import pandas as pd
import pytest

RATE, LENGTH = 200.0, 3072
TIMES = np.arange(LENGTH) / RATE
VALUES = {
    "force": np.round(40 * np.sin(2 * np.pi * 3.1 * TIMES) + 5, 3),
    "strain": np.round(np.random.default_rng(0).normal(0, 10, LENGTH), 3),
}
UNITS = {"force": "kN", "strain": "µm/m"}


def rows(separator, *columns, decimal="."):
    cells = (
        [c if isinstance(c, str) else f"{c:.3f}".replace(".", decimal) for c in row]
        for row in zip(*columns, strict=True)
    )
    return "".join(separator.join(row) + "\n" for row in cells)


def csv(path):
    path.write_text("time,force [kN],strain [µm/m]\n" + rows(",", TIMES, *VALUES.values()), encoding="utf-8")


def catman(path):
    head = f"HBM_CATMAN_DATAFILE_40\n\n15.03.2024\n14:00\nCHANNELS: 3\nSEPARATOR: 9\nMAXLINES: {LENGTH}\n\n"
    head += "Zeit  1 - Standardmessrate\tforce\tstrain\ns\tkN\tµm/m\n\t\t\n"
    head += "\t".join(["T0 =15.03.2024 14:00:00"] * 3) + "\n" + "\t".join(["dt =5 ms"] * 3) + "\n\n"
    path.write_text(head + rows("\t", TIMES, *VALUES.values(), [""] * LENGTH, decimal=","), encoding="cp1252")


def toa5(path):
    stamps = (pd.Timestamp("2024-03-15 14:00") + pd.to_timedelta(TIMES, "s").round("ms")).strftime(
        "%Y-%m-%d %H:%M:%S.%f"
    )
    stamps = [f'"{stamp.rstrip("0").rstrip(".")}"' for stamp in stamps]
    head = '"TOA5","Bridge","CR6","1","CR6.Std.1","CPU:a.CR6","2","Fast"\n"TIMESTAMP","force","strain"\n'
    head += '"TS","kN","µm/m"\n"","Smp","Smp"\n'
    path.write_text(head + rows(",", stamps, *VALUES.values()), encoding="utf-8", newline="\r\n")


def lvm(path):
    text = (
        "LabVIEW Measurement\t\nSeparator\tTab\nMulti_Headings\tYes\nX_Columns\tNo\n***End_of_Header***\t\n"
    )
    for first in (0, 1024, 2048):
        part = [values[first : first + 1024] for values in VALUES.values()]
        time = f"14:00:{first / RATE:09.6f}"
        text += "\t\nChannels\t2\t\t\nSamples\t1024\t1024\t\nDate\t2024/03/15\t2024/03/15\t\n"
        text += f"Time\t{time}\t{time}\t\n"
        text += (
            "Y_Unit_Label\tkN\tµm/m\t\nX_Dimension\tTime\tTime\t\nX0\t0\t0\t\nDelta_X\t0.005000\t0.005000\t\n"
        )
        text += "***End_of_Header***\t\t\t\nX_Value\tforce\tstrain\tComment\n" + rows(
            "\t", [""] * 1024, *part
        )
    path.write_text(text, encoding="cp1252")


def parquet(path):
    frame = pd.DataFrame({f"{n} [{UNITS[n]}]": v for n, v in VALUES.items()} | {"note": "text"})
    frame.set_index(pd.date_range("2024-03-15", periods=LENGTH, freq="5ms", tz="UTC")).to_parquet(path)


def rpc(path, datatype=float):
    import rpc3

    channels = [rpc3.Channel(name, UNITS[name], 1 / RATE, values) for name, values in VALUES.items()]
    rpc3.write(str(path), channels, datatype=datatype, overwrite=True)


def tdms(path):
    from nptdms import ChannelObject, TdmsWriter

    with TdmsWriter(path) as writer:
        for part in (slice(0, 1000), slice(1000, None)):
            told = {name: {"wf_increment": 1 / RATE, "unit_string": unit} for name, unit in UNITS.items()}
            writer.write_segment([ChannelObject("rig", n, v[part], told[n]) for n, v in VALUES.items()])
        writer.write_segment([ChannelObject("rig", "note", ["some", "text"])])


def mdf(path):
    from asammdf import MDF, Signal

    with MDF(version="4.10") as file:
        file.append([Signal(values, TIMES, UNITS[name], name) for name, values in VALUES.items()])
        file.save(path, overwrite=True)


def uff(path, binary=False):
    """Data set 58, whose last row is filled up with zeros."""
    with path.open("wb") as file:
        for name, values in VALUES.items():
            data = values.astype("<f8").tobytes()
            kind = f"    58b{1:6}{2:6}{11:12}{len(data):12}{0:6}{0:6}{0:12}{0:12}" if binary else "    58"
            lines = ["    -1", kind, name, *["NONE"] * 4]
            lines.append(f"{1:5}{0:10}{0:5}{0:10} {'NONE':10}{1:10}{3:4} {'NONE':10}{0:10}{0:4}")
            lines.append(f"{4:10}{LENGTH:10}{1:10}{0:13.5E}{1 / RATE:13.5E}{0:13.5E}")
            for code, label, unit in ((17, "Time", "s"), (0, name, UNITS[name]), *[(0, "NONE", "NONE")] * 2):
                lines.append(f"{code:10}{0:5}{0:5}{0:5} {label:20} {unit:20}")
            if not binary:
                padded = np.append(values, np.zeros(4)).reshape(-1, 4)
                data = "".join("".join(f"{v:20.12E}" for v in row) + "\n" for row in padded).encode()
            file.write("".join(f"{line:80}\n" for line in lines).encode() + data + b"    -1\n")


def hdf5(path):
    with h5py.File(path, "w") as file:
        file.attrs["sample_rate"] = RATE
        file["note"] = [b"some", b"text"]
        for name, values in VALUES.items():
            file.create_dataset(name, data=values).attrs["units"] = UNITS[name]


def matlab(path):
    from scipy.io import savemat

    savemat(path, {**VALUES, "t": TIMES, "note": "text"})


def matlab_73(path):
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, values in {**VALUES, "Fs": [RATE]}.items():
            file.create_dataset(name, data=[values]).attrs["MATLAB_class"] = np.bytes_("double")
        file.create_dataset("note", data=np.uint16([[104], [105]])).attrs["MATLAB_class"] = np.bytes_("char")
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")


def excel(path):
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"setting": ["gain", "range"], "value": [2, 10]}).to_excel(book, sheet_name="Setup")
        frame = pd.DataFrame({"Time [s]": TIMES} | {f"{n} [{UNITS[n]}]": v for n, v in VALUES.items()})
        frame.to_excel(book, sheet_name="Run", index=False, startrow=2, startcol=1)


def gzipped(path):
    csv(path)
    path.write_bytes(gzip.compress(path.read_bytes()))


def zipped(path):
    tdms(path)
    data = path.read_bytes()
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in ("../day 1/run.tdms", "__MACOSX/._run.tdms", "README.txt", "run.tdms_index"):
            archive.writestr(name, data)


def catman_binary(path, form=0, times=TIMES):
    def text(words):
        return struct.pack("<H", len(words)) + words.encode("cp1252")

    def stored(values):
        if form < 2:
            return values.astype(("<f8", "<f4")[form]).tobytes()
        counts = np.round((values - values.min()) / np.ptp(values) * 32767)
        return struct.pack("<2d", values.min(), values.max()) + counts.astype("<u2").tobytes()

    columns, day = {"Time  1 - default sample rate": times, **VALUES}, 45366 + 14 / 24
    extended = struct.pack("<2d124xB7x", day, 1000 / RATE, form)
    head, blocks, places = text("") * 33 + struct.pack("<HI", 3, 0), b"", []
    for number, name in enumerate(columns):
        places.append(6 + len(head) + 16 + len(blocks) + 2)
        blocks += struct.pack("<HI", number, LENGTH) + text(name) + text(UNITS.get(name, "s")) + text("")
        blocks += struct.pack("<HHdI", 0, 8, day, len(extended)) + extended + bytes(11)
    head += struct.pack("<4I", *places, 0) + blocks
    path.write_bytes(struct.pack("<HI", 5012, 6 + len(head)) + head + b"".join(map(stored, columns.values())))


def imc(path):
    def block(key, body, version=1):
        body = body if isinstance(body, bytes) else body.encode("cp1252")
        return f"|{key},{version},{len(body)},".encode() + body + b";"

    data, size = block("CF", "1", 2) + block("CK", "1,1"), 8 * LENGTH
    for i, (name, unit) in enumerate(UNITS.items()):
        data += block("CG", "1,1,1") + block("CD", f"{1 / RATE},1,1,s,0,0,0,0.0,1", 2)
        data += (
            block("NT", "15,3,2024,14,0,0.0") + block("CC", "1,1") + block("CP", f"{i + 1},8,8,64,0,0,1,0")
        )
        data += block("Cb", f"1,0,{i + 1},1,{i * size},{size},0,{size},1,0.0,0.0,")
        data += block("CR", f"0,1.0,0.0,1,{len(unit)},{unit}") + block("CN", f"0,0,0,{len(name)},{name},0,")
    path.write_bytes(data + block("CS", b"1," + np.concatenate([*VALUES.values()]).tobytes()))


WRITERS = {
    "plain.csv": csv,
    "catman.txt": catman,
    "toa5.dat": toa5,
    "labview.lvm": lvm,
    "pandas.parquet": parquet,
    "float.rsp": rpc,
    "int16.rsp": lambda path: rpc(path, int),
    "ni.tdms": tdms,
    "asam.mf4": mdf,
    "ascii.uff": uff,
    "binary.uff": lambda path: uff(path, binary=True),
    "plain.h5": hdf5,
    "v5.mat": matlab,
    "v73.mat": matlab_73,
    "book.xlsx": excel,
    "plain.csv.gz": gzipped,
    "ni.zip": zipped,
    "catman.bin": catman_binary,
    "single.bin": lambda path: catman_binary(path, 1),
    "int16.bin": lambda path: catman_binary(path, 2),
    "imc.raw": imc,
}


@pytest.fixture(scope="session")
def known():
    """The rate, values and units that every sample file holds."""
    return RATE, VALUES, UNITS


@pytest.fixture(scope="session")
def sample_of(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site [1]")

    def made(name):
        if not (folder / name).exists():
            WRITERS[name](folder / name)
        return folder / name

    return made


@pytest.fixture(scope="session")
def writers():
    return WRITERS


@pytest.fixture(params=WRITERS)
def sample(request, sample_of):
    return sample_of(request.param)


@pytest.fixture
def saved(tmp_path):
    """Save text exactly as given, and return its path."""

    def save(text, encoding="utf-8", name="run.csv"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return save
