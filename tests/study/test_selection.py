from itertools import combinations

import numpy as np
import pytest
from scipy.signal import lfilter

import strainwise as sw
from strainwise.study.coherence import Coherence

SAMPLES = 9000
QUICK = {"steps": 20}  # where the answer does not rest on a network

pytestmark = pytest.mark.slow


def loads(count, seed=0):
    return lfilter([0.6], [1, -0.8], np.random.default_rng(seed).standard_normal((count, SAMPLES)))


def recording(**arrays):
    random = np.random.default_rng(1)
    noisy = {name: own + 0.003 * random.standard_normal(SAMPLES) for name, own in arrays.items()}
    return sw.Recording.from_arrays(noisy, 100)


@pytest.fixture(scope="module")
def beam():
    """Two loads make the hot spot. `blend` alone comes closest, but is not in the best pair."""
    a, b, c, d = loads(4)
    return recording(blend=a + b + 0.6 * c, left=a, idle=d, right=b, spot=a + np.roll(b, 1))


@pytest.fixture(scope="module")
def selection(beam):
    return sw.select_inputs(beam, ["*"], ["spot"], **QUICK)


def test_the_smallest_set_need_not_hold_the_best_single_input(selection, beam):
    assert selection.sets[0].inputs == ["blend"]
    assert selection.sets[0].verdict != "fit for fatigue"
    assert (selection.smallest.inputs, selection.can_go) == (["left", "right"], ["blend", "idle"])
    assert selection.model.evaluate(beam).scores.nrmse < 0.02


def test_the_result_in_a_notebook(selection):
    sizes = selection.to_pandas()["size"].tolist()
    assert sizes == sorted(sizes) == sorted(x for trace in selection.plot().data for x in trace.x)
    assert "left,right" in repr(selection)


def test_inputs_that_act_only_through_their_product_are_found_by_the_network():
    a, b, c, d = loads(4)
    run = recording(c=c, a=a, d=d, b=b, spot=np.tanh(a) * np.tanh(b))
    found = sw.select_inputs(run, ["*"], ["spot"], steps=300)
    assert found.smallest.inputs == ["a", "b"]
    assert found.model.method != "frf"


def test_no_set_is_named_if_a_load_is_not_measured(cli, tmp_path):
    a, b, unmeasured = loads(3)
    sw.write(recording(a=a, b=b, spot=a + unmeasured), path := tmp_path / "run.parquet")
    result = cli("sensor", "select", path, "--outputs", "spot", "--steps", 20, "-o", tmp_path / "a.model")
    assert "No set is fit for fatigue" in result.out
    assert "can go" not in result.out
    assert "which is not fit for fatigue" in result.out
    assert sw.load(tmp_path / "a.model").verdict == {"spot": "unfit"}


def test_the_command_keeps_an_input_skips_a_dead_one_and_saves_the_sensor(cli, tmp_path):
    a, b, c = loads(3)
    run = recording(a=a, b=b, c=c, spot=2 * a)
    dead = sw.Recording.from_arrays({"dead": np.zeros(SAMPLES)}, 100)
    sw.write(sw.Recording(run.channels + dead.channels), path := tmp_path / "run.parquet")
    options = ["--outputs", "spot", "--always", "c", "--steps", 20, "-o", tmp_path / "a.model", "--json"]
    result = cli("sensor", "select", path, *options, "--report", tmp_path / "page.html")
    assert "These can go: b." in (tmp_path / "page.html").read_text("utf-8")
    assert (result.json["smallest"], result.json["can_go"]) == (["c", "a"], ["b"])
    assert all("c" in own["inputs"] for own in result.json["sets"])
    assert "no candidates: dead" in result.err
    assert [spec.name for spec in sw.load(tmp_path / "a.model").inputs] == ["c", "a"]


def test_other_recordings_can_judge():
    """In training, `twin` is as good as `load`, and better. It was only by chance."""
    (a, b), (c, d) = loads(2), loads(2, seed=5)
    train, other = recording(twin=a, load=a + 0.03 * b, spot=a), recording(twin=d, load=c, spot=c)
    found = sw.select_inputs(train, ["*"], ["spot"], validate=other, **QUICK)
    assert found.smallest.inputs == ["load"]


@pytest.mark.parametrize(
    ("inputs", "outputs", "message"),
    [(["lefft"], ["spot"], "left"), (["left", "spot"], ["spot"], "spot"), (["left"], [], "output")],
)
def test_bad_channels_are_refused(beam, inputs, outputs, message):
    with pytest.raises(sw.StrainwiseError, match=message):
        sw.select_inputs(beam, inputs, outputs)


@pytest.mark.parametrize("seed", range(4))
def test_the_screening_agrees_with_least_squares_on_every_subset(seed):
    random = np.random.default_rng(seed)
    x = random.standard_normal((40_000, 7)) @ random.standard_normal((7, 7))
    y = x @ random.standard_normal(7) + 0.3 * random.standard_normal(len(x))

    def error(columns):
        return np.sqrt(np.linalg.lstsq(x[:, columns], y)[1][0] / len(y)) / y.std()

    for size, ((columns, screened),) in Coherence([np.column_stack([x, y])], 7, 0.5).best((), 1).items():
        least = min(map(error, combinations(range(7), size)))
        assert error(columns) == pytest.approx(least, rel=0.02)
        assert screened == pytest.approx(least, rel=0.1)
