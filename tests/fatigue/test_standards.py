import numpy as np
import pytest

from strainwise import SNCurve, StrainwiseError

KSI = 6.894757

# The standard prints these beside the first intercept, which is all that the product holds.
DNV_SECOND_INTERCEPT_AND_LIMIT = {
    "B1": (17.146, 106.97),
    "B2": (16.856, 93.59),
    "C": (16.320, 73.10),
    "C1": (16.081, 65.50),
    "C2": (15.835, 58.48),
    "D": (15.606, 52.63),
    "E": (15.350, 46.78),
    "F": (15.091, 41.52),
    "F1": (14.832, 36.84),
    "F3": (14.576, 32.75),
    "G": (14.330, 29.24),
    "W1": (14.101, 26.32),
    "W2": (13.845, 23.39),
    "W3": (13.617, 21.05),
}


def endured(text, stress):
    return 1 / SNCurve.parse(text).damage_of_ranges([stress])[0]


@pytest.mark.parametrize("family", ["dnv", "dnv-cathodic"])
def test_dnv_agrees_with_the_other_columns_of_its_tables(family):
    for name, (log_a2, limit) in DNV_SECOND_INTERCEPT_AND_LIMIT.items():
        assert np.log10(endured(f"{family}:{name}", 1)) == pytest.approx(log_a2, abs=0.002)
        assert SNCurve.parse(f"{family}:{name}").limit == pytest.approx(limit, rel=1e-3)


def test_free_corrosion_has_a_third_of_the_life_in_air_and_no_knee():
    for name in list(DNV_SECOND_INTERCEPT_AND_LIMIT)[2:]:
        assert endured(f"dnv-corrosion:{name}", 200) == pytest.approx(endured(f"dnv:{name}", 200) / 3, 0.003)
    assert endured("dnv-corrosion:D", 1) == pytest.approx(10**11.687)


def test_aashto_is_in_mpa_and_keeps_its_slope_below_the_threshold():
    assert endured("aashto:C", 2 * KSI) == pytest.approx(44e8 / 2**3)
    assert SNCurve.parse("aashto:E'").limit == pytest.approx(2.6 * KSI)
    # Both standards rest on the same tests, so seven categories nearly coincide.
    twins = {"A": 160, "B": 125, "B'": 100, "C": 90, "D": 71, "E": 56, "E'": 40}
    for name, category in twins.items():
        assert SNCurve.parse(f"aashto:{name}").range_at(2e6) == pytest.approx(category, rel=0.015)


def test_iiw_and_reinforcement():
    assert SNCurve.parse("iiw:90").range_at(1e7) == pytest.approx(52.7, abs=0.1)
    assert endured("iiw:90", 52.632 / 2) == pytest.approx(32e7, rel=1e-3)
    assert [endured("en1992:straight", s) for s in (325, 81.25)] == pytest.approx([1e6 / 2**5, 1e6 * 2**9])
    assert [endured("en1992:welded", s) for s in (117, 29.25)] == pytest.approx([1e7 / 8, 32e7])
    assert endured("en1992:coupler", 35) == pytest.approx(1e7)


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("AASHTO: c\u2032", "aashto:C'"),
        ("aashto:e-prime", "aashto:E'"),
        ("IIW:FAT 90", "iiw:90"),
        ("en1993:71.0", "en1993:71"),
        ("dnv:f1", "dnv:F1"),
    ],
)
def test_a_named_curve_has_one_spelling(text, name):
    assert str(SNCurve.parse(text)) == name
    assert SNCurve.parse(name) == SNCurve.parse(text)


@pytest.mark.parametrize("intercept", ["loga=11.764", f"a={10**11.764}"])
def test_a_curve_by_its_intercept(intercept):
    curve, ranges = SNCurve.parse(f"m=3,{intercept},knee=1e6,m2=5"), np.arange(1, 300.0)
    for same in (SNCurve.parse("dnv-cathodic:D"), SNCurve.parse(str(curve))):
        assert curve.damage_of_ranges(ranges) == pytest.approx(same.damage_of_ranges(ranges), rel=1e-9, abs=0)


@pytest.mark.parametrize(
    "text",
    ["aashto:F", "iiw:91", "dnv:", "m=3,a=0", "m=0,loga=12", "m=3,a=1e12,loga=12", "m=3,loga=12,range=9"],
)
def test_faulty_curves_are_refused(text):
    with pytest.raises(StrainwiseError, match="S-N curve"):
        SNCurve.parse(text)


def test_a_category_that_does_not_exist_is_refused_with_the_curve_to_write():
    with pytest.raises(StrainwiseError, match="80, 71, 63") as refusal:
        SNCurve.en1993(17)
    own = SNCurve.parse(str(refusal.value).split()[-1])
    assert (own.range, own.knee, own.slope2, own.cutoff) == (17, 5e6, 5, 1e8)


def test_the_limit_is_judged_with_the_partial_factors():
    assert "does not pass the constant-amplitude limit of 52.31 MPa" in SNCurve.en1993(71).explain_limit(50)
    factored = SNCurve.en1993(71, gamma_mf=1.35)
    assert factored.passes_limit(50)
    assert "(67.5 MPa with the partial factors), passes" in factored.explain_limit(50)
    assert "infinite life" in SNCurve.parse("aashto:C").explain_limit(68)
    assert "a finite life" in SNCurve.parse("aashto:C").explain_limit(70)
    assert SNCurve.parse("m=3,loga=12").passes_limit(1e9) is None
