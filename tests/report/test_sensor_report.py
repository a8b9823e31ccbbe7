import numpy as np
import pytest

import strainwise as sw
from strainwise.report.sensor import write_sensor_report
from strainwise.sensor.charts import Charts

pytestmark = pytest.mark.slow

NAME = "</script><b>load</b>"


def doubled(samples, seed=0, gain=2.0, name="run"):
    """White noise of deviation 1 at 100 Hz, and `gain` times the same one sample later."""
    x = np.random.default_rng(seed).standard_normal(samples)
    return sw.Recording.from_arrays({"x": x, NAME: gain * np.roll(x, 1)}, 100, name=name)


@pytest.fixture(scope="module")
def sensor():
    return sw.VirtualSensor.fit([doubled(20_000)], ["x"], [NAME], method="frf")


def lines(figure, name):
    return [(np.array(trace.x), np.array(trace.y)) for trace in figure.data if trace.name == name]


def test_the_figures_show_the_known_system(sensor):
    run = doubled(20_000)
    charts = Charts(sensor.evaluate([run]))
    (hertz, magnitude), (_, phase) = lines(sensor.plot(), "x")
    assert np.interp(10, hertz, magnitude) == pytest.approx(2, rel=0.01)
    assert np.interp(10, hertz, phase) == pytest.approx(-36, abs=0.5)
    ((hertz, density),) = lines(charts.spectra()[0], "measured")
    assert np.trapezoid(density**2, hertz) == pytest.approx(4, rel=0.03)
    ((cycles, ranges),) = lines(charts.load_spectra()[0], "measured")
    assert (ranges[0], cycles[-1]) == (np.ptp(run[NAME]), sw.rainflow(run[NAME]).count.sum())


def test_hours_of_data_keep_their_peak_in_a_few_points(sensor):
    runs = [doubled(400_000, seed, name=f"run{seed}") for seed in (1, 2)]
    ((time, values),) = lines(sensor.evaluate(runs).plot(), "measured")
    whole = np.concatenate([run[NAME] for run in runs])
    assert len(values) < 6100
    assert (np.nanmax(values), time[np.nanargmax(values)]) == pytest.approx(
        (whole.max(), whole.argmax() / 100)
    )


def test_the_page_calls_out_lost_damage_and_keeps_names_as_text(sensor, tmp_path):
    write_sensor_report(tmp_path / "page.html", sensor.evaluate([doubled(2000, gain=4.0, name=NAME)]))
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "finds only 3% of the measured damage" in page
    assert NAME not in page


@pytest.mark.filterwarnings("ignore::strainwise.errors.StrainwiseWarning")
def test_a_band_holes_a_short_file_and_many_outputs(tmp_path):
    x = np.random.default_rng(0).standard_normal(4000)
    arrays = {"x": x} | {f"y{i}": np.roll(x, i) for i in range(10)}
    run = sw.Recording.from_arrays(arrays, 100)
    fitted = sw.VirtualSensor.fit([run], ["x"], run.names[1:], band=(2, 30), method="lstm", steps=5, cells=4)
    holed = sw.Recording.from_arrays(arrays | {"x": np.where(np.arange(4000) % 900 == 3, np.nan, 3 * x)}, 100)
    short = sw.Recording.from_arrays({name: values[:5] for name, values in arrays.items()}, 100, name="short")
    write_sensor_report(tmp_path / "page.html", fitted.evaluate([holed, short]))
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    for expected in ("against the unfiltered signal", "the 8 outputs", "training range", "validation error"):
        assert expected in page


def test_the_error_does_not_flatten_a_channel_with_an_offset():
    run = doubled(2000)
    run = sw.Recording.from_arrays({"x": run["x"], NAME: run[NAME] + 1e6}, 100)
    fitted = sw.VirtualSensor.fit([run], ["x"], [NAME], method="frf")
    figure = fitted.evaluate([run]).plot()
    ((_, values),) = lines(figure, "error")
    assert np.nanmedian(values) == pytest.approx(0, abs=0.1)
    assert {trace.yaxis for trace in figure.data if trace.name == "error"} == {"y2"}
