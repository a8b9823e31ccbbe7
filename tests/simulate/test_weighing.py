import numpy as np
import pytest

from strainwise.simulate.weighing import Bridge, Crossing

AXLE = Crossing("axle", 0, 20.0, 2.0, (), (100.0,))


def line(bridge, channels, crossing=AXLE):
    recording = bridge.record([crossing], 45)[0]
    signal = sum(recording[name] for name in channels)
    return signal - np.linspace(signal[0], signal[-1], len(signal))


def test_two_equal_spans_have_the_textbook_line():
    bridge = Bridge(spans=(16.0, 16.0), noise=0, bounce=0)
    signal = line(bridge, bridge.gauges)
    # 13/64 P L under the load, and -3/64 P L with the load in the middle of the other span.
    assert signal.argmax() / bridge.rate == pytest.approx(21, abs=0.1)
    assert signal[round(29 * bridge.rate)] / signal.max() == pytest.approx(-3 / 13, abs=0.005)


@pytest.mark.parametrize("directions", [(1, 1), (-1, 1)])
def test_a_vehicle_meets_the_first_detector_first(directions):
    bridge = Bridge(directions=directions, noise=0, bounce=0)
    times = [line(bridge, [name]).argmax() / bridge.rate for name in ("lane1_first", "lane1_second")]
    assert times == pytest.approx([20, 22], abs=0.02)


def test_a_slabs_detectors_blur_a_tridem_into_one_hump():
    tridem = Crossing("tridem", 0, 20.0, 2.0, (1.31, 1.31), (80.0, 80.0, 80.0))
    slab = Bridge(spans=(7.0,), slab=True, across=12, blur=0.55, noise=0, bounce=0, frequency=18)
    signal = line(slab, ["lane1_first"], tridem)[::20]
    rising = np.diff(signal[signal > 0.3 * signal.max()]) > 0
    assert np.count_nonzero(np.diff(rising)) == 1
