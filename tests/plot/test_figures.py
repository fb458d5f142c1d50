import io
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure

import causalinfo as ci
from causalinfo import plot

# A name that would be invalid mathematics, and one that legends hide by default.
SOURCE, TARGET = r"$\nonsense$", "_y"
TRIALS = ci.TimeSeries(ci.simulate.PAIR.sample(40, trials=12, rng=0), names=[SOURCE, TARGET], sfreq=100)
NOISE = ci.TimeSeries(np.random.default_rng(0).normal(size=(12, 40, 2)), names=[SOURCE, TARGET], sfreq=100)
SHIFTS = ci.Surrogates("shift", n_resamples=30)

MAKERS = {
    "network": lambda: ci.network(TRIALS),
    "comparison": lambda: ci.compare(ci.simulate.example(400), estimators=["gaussian", "kernel"]),
    "spectrum": lambda: ci.spectral_granger(TRIALS, confidence_level=0.9, n_freqs=17),
    "course": lambda: ci.time_course(TRIALS, SOURCE, TARGET, window=0.1, estimator="gaussian"),
    "contrast": lambda: ci.contrast(TRIALS, NOISE, window=0.2, frequencies=[10, 20], n_resamples=39),
    "iggc": lambda: ci.iggc(TRIALS),
    "link": lambda: ci.transfer_entropy(TRIALS, SOURCE, TARGET, estimator="gaussian", test=SHIFTS),
    "delays": lambda: ci.delay_scan(TRIALS, SOURCE, TARGET, estimator="gaussian"),
    "parts": lambda: ci.decompose(TRIALS, SOURCE, TARGET, estimator="gaussian"),
}


@cache
def result(name):
    return MAKERS[name]()


@pytest.fixture
def ax():
    return Figure().add_subplot()


def labels(ax):
    return [entry.get_text() for entry in ax.get_legend().get_texts()]


@pytest.mark.parametrize("name", MAKERS)
def test_every_figure_renders_on_the_axes_it_is_given(name):
    for kind in plot.kinds(result(name)):
        ax = Figure().add_subplot()
        assert result(name).plot(kind, ax=ax) is ax
        assert ax.has_data()
        ax.figure.savefig(io.BytesIO(), format="svg")


def test_without_axes_a_figure_is_made():
    figure = result("network").plot().figure
    assert pyplot.fignum_exists(figure.number)
    pyplot.close(figure)


def test_the_matrix_has_sources_down_and_a_dot_on_the_link(ax):
    result("network").plot("matrix", ax=ax)
    np.testing.assert_array_equal(ax.images[0].get_array().filled(np.nan), result("network").value)
    assert ax.collections[0].get_offsets().tolist() == [[1, 0]]
    assert (ax.get_ylabel(), ax.get_xlabel()) == ("Source", "Target")


def test_an_infinite_value_takes_the_darkest_colour(ax):
    network = result("network")
    replace(network, value=network.value.where(~network.significant, np.inf)).plot(ax=ax)
    assert ax.images[0].get_array()[0, 1] == ax.images[0].norm.vmax


def test_the_arrow_runs_from_source_to_target(ax):
    ci.network(TRIALS, coupling=False).plot("graph", ax=ax, positions={SOURCE: (0, 0), TARGET: (1, 0)})
    (arrow,) = ax.patches
    assert arrow.get_path().vertices[0, 0] < 0.2 < 0.8 < arrow.get_path().vertices[2, 0]


def test_a_spectrum_is_drawn_with_its_band(ax):
    spectrum = result("spectrum")
    spectrum.plot(ax=ax, source=SOURCE, target=TARGET)
    np.testing.assert_array_equal(ax.lines[0].get_xydata().T, [spectrum.frequencies, spectrum.value[0, 1]])
    band = ax.collections[0].get_paths()[0].vertices[:, 1]
    assert (band.min(), band.max()) == (spectrum.low[0, 1].min(), spectrum.high[0, 1].max())
    assert labels(ax) == [r"\$\nonsense\$ → _y", "significant", "90% interval"]


def test_iggc_by_lag_leaves_out_each_channels_own_past(ax):
    result("iggc").plot(ax=ax)
    np.testing.assert_array_equal(ax.lines[0].get_ydata(), result("iggc").by_lag[:, 0, 1])
    assert len(labels(ax)) == 2


def test_the_null_shows_the_observed_statistic(ax):
    result("link").plot(ax=ax)
    assert ax.lines[0].get_xdata()[0] == result("link").statistic
    assert labels(ax) == ["30 surrogates", "observed, p = 0.032"]


def test_a_distribution_is_drawn_only_if_it_gives_the_pvalue(ax):
    link = ci.granger(NOISE, SOURCE, TARGET, lags=2, test="f", evoked="keep")
    link.plot(ax=ax)
    assert labels(ax)[0] == f"F(2, {12 * 38 - 5})"
    with pytest.raises(ValueError, match="no single null distribution"):
        replace(link, pvalue=link.pvalue / 2).plot(ax=ax)


def test_the_scatter_counts_who_found_what(ax):
    result("comparison").plot("scatter", ax=ax)
    assert labels(ax)[1:] == ["neither (4)", "both (1)", "gaussian alone (0)", "kernel alone (1)"]


def test_names_do_not_overlap_at_64_channels():
    network = ci.network(np.random.default_rng(0).normal(size=(300, 64)), lags=1, test=None, coupling=False)
    ax = network.plot()
    ax.figure.draw_without_rendering()
    pyplot.close(ax.figure)
    for names in (ax.get_xticklabels(), ax.get_yticklabels()):
        boxes = [name.get_window_extent() for name in names]
        assert len(boxes) == 64
        assert all(box.count_overlaps(boxes) == 1 for box in boxes)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("network", {"kind": "null"}, "It has .*'graph'"),
        ("spectrum", {"quantity": "coherence"}, "It has .*'pdc'"),
        ("spectrum", {"source": "z"}, "no source 'z'"),
        ("comparison", {"kind": "scatter", "estimators": ["gaussian", "knn"]}, "Name two"),
    ],
)
def test_a_figure_that_does_not_exist_says_what_does(ax, name, options, message):
    with pytest.raises(ValueError, match=message):
        result(name).plot(ax=ax, **options)
