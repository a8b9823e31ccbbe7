"""Derived channels against closed forms, whatever the pieces, the files and their faults."""

from datetime import datetime, timedelta
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

import strainwise as sw
from strainwise import io, units
from strainwise.fatigue.assessment import Schedule, assess

CUBES = "m=3,range=1,cycles=1"
NOON = datetime(2026, 3, 2, 12)
TIME = np.arange(8000) / 100
NOISE = np.random.default_rng(0).normal(size=(3, 12_000))
A, B, C = signal.lfilter([20], [1, -0.8], NOISE) + NOISE[::-1]
STEEL = "E=210 [GPa], nu=0.3"


def run(unit="kN", start=None, rate=100, **arrays):
    stated = unit if isinstance(unit, dict) else dict.fromkeys(arrays, unit)
    return sw.Recording.from_arrays(arrays, rate, units=stated, start=start)


def derived(recording, *formulas, **options):
    return sw.prepare(recording, formulas, **options).channels[-1]


def cubes(x):
    cycles = sw.rainflow(x, missing="skip")
    return pytest.approx(cycles.count @ cycles.range**3, rel=1e-9)


def changed(values, rows, new):
    values = values.copy()
    values[rows] = new
    return values


MIXED = {"f": "kN", "n": "N", "x": "mm", "acc": "g", "e": "µε", "v": "mV/V", "p": None, "s": "MPa"}
MIXED |= {"Load cell 1": "kN", "acc[x]-2": "g", 'say "a"': "kN", "rig.force": "kN"}


@pytest.mark.parametrize(
    ("formula", "unit", "expected"),
    [
        ("y [kN] = f - 0.5 * f", "kN", 0.5 * A),
        ("y = f + n", "kN", 1.001 * A),
        ("y [N] = f + 2 [N]", "N", 1000 * A + 2),
        ("y = -f - -2 * (f - 1) / 4 * 2^3^0", "kN", np.full(len(A), -1.0)),
        ("y = -x^2 + x**2 × 3", "mm^2", 2 * A**2),
        (
            "y = max(abs(f), 2 * f, 5) − min(f, 0)",
            "kN",
            np.max([abs(A), 2 * A, 0 * A + 5], 0) - A.clip(max=0),
        ),
        ("y = sqrt(e^2 + e * e)", "µε", 2**0.5 * abs(A)),
        ("y [Nm] = f * 250 [mm]", "Nm", 250 * A),
        ("y = 210 [GPa] * e", "MPa", 0.21 * A),
        ("y [µm/m] = s / 200 [GPa]", "µm/m", 5 * A),
        ("y [MPa] = f / 100 [mm²]", "MPa", 10 * A),
        ("y [kN] = 40 [kg] * acc", "kN", 0.04 * 9.80665 * A),
        ("y = v * 2.5 [kN/(mV/V)]", "kN", 2.5 * A),
        ("y [kN] = x * 20 [N/mm]", "kN", 0.02 * A),
        ("y = f / 2 [N]", None, 500 * A),
        ("y [kN] = 3 * p", "kN", 3 * A),
        ("left wheel [N] = Load cell 1 + 'say \"a\"' + rig.force", "N", 3000 * A),
        ('"y [1]" [m/s²] = "acc[x]-2" + `acc[x]-2`', "m/s²", 2 * 9.80665 * A),
    ],
)
def test_arithmetic_and_its_units(formula, unit, expected):
    found = derived(run(MIXED, **dict.fromkeys(MIXED, A)), formula)
    assert found.unit == unit
    assert np.allclose(found.values, expected, 1e-12, 1e-9)


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        ("y = f + x", "joins kN with mm"),
        ("y = e + v", "do not convert"),
        ("y = f + p", "has no unit"),
        ("y [MPa] = 0.21 * e", r"210 \[GPa\]"),
        ("y [N] = f - 2", "may be in kN or in N"),
        ("y = ff", "no channel 'ff'. Did you mean 'f'"),
        ("y = f +", "missing at the end"),
        ("y = (f", r"'\)' is missing"),
        ("y = 0,5 * f", "decimal point"),
        ("y = acc[x]-2", "in quotes"),
        ("f - n", "NAME"),
        ("y = 3", "no channel"),
        ("y = y + f", "in use already"),
        ("n = 2 * f", "has a channel 'n' already"),
        ("y = f / 0", "divides by zero"),
        ("y = f ^ n", "as a number"),
        ("y = f ^ 1e9", "from -9 to 9"),
        ("y = integral(acc)", "lowest frequency"),
        ("y = integral(acc, 0)", "drifts"),
        ("y = lowpass(f, 70)", "between 0.0001 and 50 Hz"),
        ("y = highpass(f, 1e-9)", "between 0.0001 and 50 Hz"),
        ("y = band(f, 9, 2)", "low edge"),
        (f"y = principal(e, e, f, {STEEL})", "three strains"),
        ("y = principal(e, e, e, 210000, 0.3)", "E with its unit"),
        (f"y = principal(e, e, e, {STEEL}, spacing=90)", "spacing"),
        ("y = __import__('os').system(f)", "is missing"),
        ("y = eval(f)", "no function 'eval'"),
        ("y = " + "(" * 900 + "f" + ")" * 900, "nested over 50"),
        ("y = " + "-" * 900 + "f", "nested over 50"),
        ("y = f" + " + f" * 2000, "over 4000 characters"),
    ],
    ids=lambda text: text[:30],
)
def test_a_wrong_formula_is_refused(formula, words):
    with pytest.raises(sw.StrainwiseError, match=words):
        derived(run(MIXED, **dict.fromkeys(MIXED, A[:200])), formula)


WORDS = "f x ( ) + - * / ^ , = 2 0 . [mm] [ ' abs( band( derivative( max("


@given(st.lists(st.sampled_from(WORDS.split())))
def test_any_text_is_derived_or_refused(words):
    try:
        with sw.errors.collected_warnings():
            found = derived(run({"f": "kN", "x": "mm"}, f=A[:99], x=B[:99]), "y = " + " ".join(words))
    except sw.StrainwiseError:
        return
    assert len(found.values) == 99


@pytest.mark.parametrize(
    ("one", "other", "factor"),
    [
        ("kN/s", "N/ms", 1),
        ("mm/s^2", "g", 1e-3 / 9.80665),
        ("kN/mm", "N/m", 1e6),
        ("µm/m/s", "1/s", 1e-6),
        ("kN/s", "kN", None),
        ("mV/V", "µm/m", None),
        ("furlong/s", "m/s", None),
        ("rpm", "Hz", None),
    ],
)
def test_compound_units_convert(one, other, factor):
    assert units.factor(one, other) == (factor and pytest.approx(factor))


@pytest.mark.parametrize("unit", ["ms-2", "m/s/s", "m/sec2", "G", "mg", "in/s²", "ft/s^2"])
def test_every_spelling_keeps_its_size_in_a_product(unit):
    found = derived(run(unit, a=A[:99]), "v [m/s] = a * 2 [s]")
    assert np.allclose(found.values, 2 * A[:99] * units.factor(unit, "m/s2"))


@pytest.mark.parametrize("hertz", [1.3, 10, 25])
def test_derivative_and_integral_of_a_sine(hertz):
    omega = 2 * np.pi * hertz
    wave = run("mm", x=np.sin(omega * TIME + 1) + 500 + 0.1 * TIME)
    speed = derived(wave, "v = derivative(x)")
    assert speed.unit == "mm/s"
    assert np.allclose(speed.values[8:-8], omega * np.cos(omega * TIME + 1)[8:-8] + 0.1, 0, 0.002 * omega)
    shaking = run("g", a=np.sin(omega * TIME + 1) + 1 + 0.001 * TIME)
    travel = derived(shaking, "v = integral(a, 0.5)", "d [mm] = integral(v, 0.5 [Hz])")
    size = 9806.65 / omega**2
    assert np.allclose(
        travel.values[1100:-1100], -size * np.sin(omega * TIME + 1)[1100:-1100], 0, 0.01 * size
    )


@pytest.mark.parametrize("phase", [0, 1, 2])
def test_offset_and_drift_make_no_cycle_at_the_ends(phase):
    wave = np.sin(2 * np.pi * 3 * TIME + phase)
    drifting = run("m/s2", a=wave + 1000 + 2 * TIME)
    assert np.allclose(derived(drifting, "y = highpass(a, 0.5)").values, wave, 0, 0.1)
    assert np.allclose(derived(drifting, "y = lowpass(a, 20)").values, drifting["a"], 0, 0.12)
    travel = derived(run("m/s2", a=wave + 9.81), "y = integral(integral(a, 0.5), 0.5)").values
    assert np.abs(travel).max() * (6 * np.pi) ** 2 < 1.5


def test_a_band_keeps_what_lies_in_it():
    slow, kept, fast = (np.sin(2 * np.pi * hertz * TIME) for hertz in (0.2, 4, 30))
    found = derived(run(f=slow + kept + fast + 7), "y = band(f, 1, 20)").values
    assert np.allclose(found[300:-300], kept[300:-300], 0, 0.01)


def rosette(sx, sy, shear, spacing=45):
    """Strains in µm/m, by Hooke's law."""
    ex, ey, gamma = (sx - 0.3 * sy) / 0.21, (sy - 0.3 * sx) / 0.21, shear * 2.6 / 0.21
    turns = np.radians(spacing) * np.arange(3)
    strains = (ex * np.cos(t) ** 2 + ey * np.sin(t) ** 2 + gamma * np.sin(t) * np.cos(t) for t in turns)
    return run("µm/m", **dict(zip("abc", strains, strict=True)))


@pytest.mark.filterwarnings("ignore:A rosette is in almost pure shear")
@pytest.mark.parametrize("spacing", [45, 60, 120])
def test_a_rosette_gives_the_stresses_of_its_tensor(spacing):
    tensor = np.array([[A, C], [C, B]]).T
    low, high = np.linalg.eigvalsh(tensor).T
    largest, normal = np.where(high >= -low, high, low), np.array([3**0.5, 1]) / 2
    expected = {"max_principal": high, "min_principal": low, "principal": largest}
    expected["signed_von_mises"] = np.sign(largest) * np.sqrt(A**2 - A * B + B**2 + 3 * C**2)
    expected["normal_stress"] = normal @ tensor @ normal
    for name, stress in expected.items():
        formula = f"s = {name}(a, b, c, {STEEL}, spacing={spacing}{', angle=30' * ('normal' in name)})"
        found = derived(rosette(A, B, C, spacing), formula)
        assert (found.unit, np.allclose(found.values, stress)) == ("MPa", True)


@pytest.mark.slow
def test_torsion_has_its_critical_plane_at_45_degrees():
    twisted = rosette(0.01 * A, 0.01 * B, C + 200)
    with pytest.warns(sw.StrainwiseWarning, match="critical_plane"):
        derived(twisted, f"s = signed_von_mises(a, b, c, {STEEL})")
    result = assess(twisted, ["s"], CUBES, derive=f"s = critical_plane(a, b, c, {STEEL})", mean_stress="swt")
    assert result.conventions["derived"].endswith("angle=45)")
    found = derived(twisted, f"s [GPa] = 2 * critical_plane(a, b, c, {STEEL})")
    assert abs(np.corrcoef(found.values, C)[0, 1]) > 0.999
    assert np.ptp(found.values) == pytest.approx(2e-3 * np.ptp(C), rel=0.01)


def test_the_critical_plane_is_that_of_the_whole_schedule():
    events = [(rosette(2 * A, 0 * A, 0 * A), 1), (rosette(B / 4, 3 * B / 4, 3**0.5 / 4 * B), 100)]
    events = [(run("µm/m", **{n: each[n] + NOISE[i] for i, n in enumerate("abc")}), k) for each, k in events]
    formulas = [f"s{angle} = normal_stress(a, b, c, {STEEL}, angle={angle})" for angle in (0, 55, 60, 65)]
    formulas.append(f"worst = critical_plane(a, b, c, {STEEL})")
    *planes, worst = assess(Schedule(events), ["s*", "worst"], CUBES, derive=formulas).channels
    assert worst.damage == max(plane.damage for plane in planes) > 5 * planes[0].damage


FILTERED = ["v = band(a - 0.5 * b, 2, 20)", "y = integral(v, 1) * 9 [1/s] + abs(derivative(b)) * 1 [ms]"]


@pytest.mark.slow
@given(st.data())
def test_pieces_and_files_change_nothing(data):
    a, b = A.copy(), B.copy()
    for x, value, longest in ((a, -9999, 40), (b, 9000, 2), (b, np.nan, 700)):
        x[data.draw(st.integers(0, 11_999)) :][: data.draw(st.integers(0, longest))] = value
    edges = [0, *sorted(data.draw(st.sets(st.integers(2, 11_998), max_size=3))), 12_000]
    late = data.draw(st.sampled_from([0, 0.003]))  # seconds by which each file's clock is off
    files = [
        run(a=a[i:j], b=b[i:j], start=NOON + timedelta(seconds=i / 100 + late * number))
        for number, (i, j) in enumerate(pairwise(edges))
    ]
    with sw.errors.collected_warnings():
        whole = derived(run(a=a, b=b), *FILTERED)
    assert assess(files, ["y"], CUBES, derive=FILTERED).channels[0].damage == cubes(whole.values)


def test_a_file_in_pieces_and_nothing_crosses_a_gap(tmp_path):
    starts = ((0, 0.0), (9000, 200.0))
    sw.write(
        sw.Recording([sw.Channel(n, x, 100, "kN", starts) for n, x in (("a", A), ("b", B))]),
        tmp_path / "a.pq",
    )
    file = sw.prepare(tmp_path / "a.pq", FILTERED)
    apart = np.concatenate([derived(run(a=A[s], b=B[s]), *FILTERED).values for s in np.s_[:9000, 9000:]])
    assert sw.read(file).names == ["a", "b", "v", "y"]
    for rows in (333, 5000, 20_000):
        pieces = [piece.channel("y") for piece in io.read_pieces(file, ["y*"], rows=rows)]
        assert np.allclose(np.concatenate([piece.values for piece in pieces]), apart, 0, 1e-9)
        assert np.allclose(
            np.concatenate([piece.times() for piece in pieces]), sw.read(file).channel("a").times()
        )


def test_sources_at_different_rates():
    slow = sw.Channel("b", changed(np.sin(TIME[::4]), 500, -9999), 25, "N")
    with pytest.warns(sw.StrainwiseWarning, match="marker"):
        found = derived(sw.Recording([run(a=A[:8000]).channel("a"), slow]), "y = a + 1000 * b")
    assert np.flatnonzero(np.isnan(found.values)).tolist() == [*range(1997, 2004), 7997, 7998, 7999]
    assert np.nanmax(np.abs(found.values - A[:8000] - np.sin(TIME))) < 1e-3


def test_the_sources_are_screened_and_what_is_left_out_is_listed():
    faulty = run(a=changed(A, 500, 9000), b=changed(B, slice(700, 720), -9999))
    hot, formula = 1.5 * faulty["a"] - 0.5 * faulty["b"], "hot = 1.5 * a - 0.5 * b"
    with pytest.warns(sw.StrainwiseWarning, match="'hot': no-value marker for 0.2 s .at 7 s.; spike"):
        prepared = sw.prepare(faulty, formula)
    for result in (assess(faulty, ["hot"], CUBES, derive=formula), assess(prepared, ["hot"], CUBES)):
        (found,) = result.channels
        assert [(span.label, span.start) for span in found.spans] == [("spike", 5), ("marker", 7)]
        assert found.damage == cubes(prepared["hot"]) == cubes(np.delete(hot, [500, *range(700, 720)]))
        assert found.damage_with_left_out == cubes(np.delete(hot, range(700, 720)))
    kept = assess(faulty, ["hot"], CUBES, derive=formula, keep="spike").channels[0]
    assert kept.damage == pytest.approx(found.damage_with_left_out)
    assert assess(run(a=A.clip(max=40), b=B), ["hot"], CUBES, derive=formula).channels[0].lower_bound


@pytest.mark.parametrize("formula", ["y = a - b", "y = highpass(a - b, 1)", "y = lowpass(a - b, 30)"])
def test_a_rezero_of_a_source_is_refused_until_the_user_says_what_it_is(formula):
    stepped = run(a=A + 9000 * (np.arange(12_000) >= 6000), b=B)
    with pytest.raises(sw.StrainwiseError, match="new level at 60 s"):
        assess(stepped, ["y"], CUBES, derive=formula)
    found, sound = (
        assess(each, ["y"], CUBES, derive=formula, exclude="step") for each in (stepped, run(a=A, b=B))
    )
    assert found.channels[0].damage == pytest.approx(sound.channels[0].damage, rel=0.01)
    assert (
        assess(stepped, ["y"], CUBES, derive=formula, keep="step").channels[0].damage
        > 100 * sound.channels[0].damage
    )


def test_commands_derive(cli, tmp_path):
    sw.write(run({"left": "kN", "right": "N"}, left=changed(A, 77, -9999), right=1e3 * B), tmp_path / "a.csv")
    sw.write(run({"left": "N", "right": "kN"}, left=1e3 * C, right=A), tmp_path / "b.csv")
    net, files = changed(A - 0.5 * B, 77, np.nan), (tmp_path / "a.csv", tmp_path / "b.csv")
    words = ("--derive", "net [kN] = left - 0.5 * right", "--derive", "twice [N] = 2 * net", "--json")
    assert "marker" in cli("convert", files[0], tmp_path / "out.pq", *words).err
    written = sw.read(tmp_path / "out.pq")
    assert (written["left"][77], written.channel("twice").unit) == (-9999, "N")
    assert np.allclose(written["twice"], 2e3 * net, equal_nan=True)
    (listed,) = cli("info", files[0], "--channels", "net", *words).json[0]["channels"]
    assert (listed["unit"], listed["missing"], listed["max"]) == ("kN", 1, pytest.approx(np.nanmax(net)))
    counted = cli("fatigue", *files, "--curve", CUBES, *words).json["channels"]
    assert [channel["name"] for channel in counted] == ["left", "right", "net", "twice"]
    assert counted[2]["damage"] == cubes(np.append(net, C - 0.5 * A))
