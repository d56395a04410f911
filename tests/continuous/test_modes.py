"""Every mode has its exact weight, and the evidence its exact value, with default settings."""

import math

import numpy as np
import pytest
from hard_cases import CASES, gaussians, normal
from scipy import special, stats

import ggs
from ggs.continuous import grouping, laplace, search
from ggs.continuous.domain import Domain, Evaluator
from ggs.continuous.mixture import Peak


@pytest.mark.parametrize("name", CASES)
def test_weights_and_evidence(name):
    case = CASES[name]()
    trace = case.run(0)
    assert trace.converged
    assert case.distance(trace) < 0.08
    value, mcse, _ = trace.log_evidence()
    assert abs(value - case.log_evidence) < min(0.15, 5 * mcse + 0.01)
    assert case.modes is None or len(trace.modes) == case.modes


def test_the_error_of_the_evidence_is_honest():
    def log_density(x):
        return 2 * np.log(x[:, 0]) - x[:, 0] - 2 * np.log1p((x[:, 1] - x[:, 0]) ** 2)

    options = {"bounds": [(0, None), None], "vectorized": True}
    found = [ggs.sample(log_density, [1, 1], rng=i, **options).log_evidence() for i in range(60)]
    z = np.array([(value - math.log(math.pi)) / mcse for value, mcse, _ in found])
    assert 0.6 < np.sqrt(np.mean(z**2)) < 1.45  # the rms of 60 normals has an sd of 0.09


def test_modes_are_listed_heaviest_first_and_saved(tmp_path):
    def log_density(x):
        return np.logaddexp(
            math.log(0.2 / 0.1) - (x + 8) ** 2 / 0.02, math.log(0.8) - (x - 8) ** 2 / 2
        )

    trace = ggs.sample(log_density, bounds=(-20, 20), rng=0)
    for mode, (weight, mean, sd) in zip(trace.modes, [(0.8, 8, 1), (0.2, -8, 0.1)], strict=True):
        assert abs(mode.weight.value - weight) < 4.5 * mode.weight.mcse
        assert (mode.mean, mode.sd) == pytest.approx((mean, sd), abs=0.3 * sd)
    assert "There are 2 modes" in str(trace.summary())
    trace.save(tmp_path / "run.ggs")
    loaded = ggs.load(tmp_path / "run.ggs")
    assert (loaded.modes, loaded.log_evidence()) == (trace.modes, trace.log_evidence())


def test_modes_print_as_a_table_with_names():
    def log_density(x):
        return 200 * np.cos(x[0]) - x[0] / 20 - (x[1] - 1000) ** 2 / 0.02

    box = [(-3, 41), (990, 1010)]
    modes = ggs.sample(log_density, bounds=box, names=["<a>", "b"], rng=0).modes
    head, weights, a, b, note = str(modes).splitlines()
    assert head.split()[-2:] == ["mode", "4"]
    assert [line.split()[0] for line in (weights, a, b)] == ["weight", "<a>", "b"]
    assert [float(cell) for cell in b.split()[1:4:2]] == pytest.approx([1000, 0.1], abs=0.04)
    assert note == "Lighter modes, not shown: 2."
    assert "&lt;a&gt;" in modes._repr_html_()


@pytest.mark.parametrize(("rise", "modes"), [(0, 1), (3, 2)])
def test_summits_on_a_ridge_are_joined_only_if_it_is_level(rise, modes):
    def log_density(x):
        return rise * np.exp(-8 * (np.abs(x[:, 0]) - 2) ** 2) - x[:, 1] ** 2 / 0.02

    domain = Domain(np.array([-2.5, -1]), np.array([2.5, 1]), np.zeros(2, bool))
    fits = []
    for place, sd, height in [(-2, 0.15, rise), (2, 0.15, rise), (0, 0.4, 0)]:
        sds = np.array([sd, 0.1])
        peak = Peak(np.array([place, 0.0]), height, np.diag(sds), np.diag(1 / sds), 0, place != 0)
        fits.append(laplace.fit_of(peak, domain))
    labels = grouping.group(Evaluator(log_density, domain), fits, np.random.default_rng(0))
    assert len(set(labels[:2])) == modes


def test_a_narrow_mode_under_the_flanks_of_wider_ones():
    """It is the highest of the three in under a hundred-thousandth of the box."""
    means, sds = (
        np.array([[3, 0, 0, 2, 0, 0], [-3, 1, 0, 0, 2, 0], [0, -2, 3, 0, 0, 1]]),
        [1, 0.6, 0.4],
    )

    def log_density(x):
        return special.logsumexp(normal(x[:, None], means, np.c_[sds]).sum(axis=2), axis=1)

    trace = ggs.sample(log_density, bounds=[(-30, 30)] * 6, vectorized=True, rng=0)
    assert [mode.weight.value for mode in trace.modes] == pytest.approx([1 / 3] * 3, abs=0.07)


def needle(x):
    """Half of the mass is a thousandth as wide, and so far off that nothing slopes toward it."""
    return np.logaddexp(-x @ x / 2, -((x - 6) @ (x - 6)) / 2e-6 + 3 * math.log(1e3))


@pytest.mark.parametrize("searching", [True, False])
def test_the_place_of_every_start_keeps_its_weight(searching):
    trace = ggs.sample(needle, starts=[[0] * 3] * 3 + [[6.001] * 3], search=searching, rng=0)
    assert [mode.weight.value for mode in trace.modes] == pytest.approx([0.5, 0.5], abs=0.07)


def test_no_search_looks_no_further():
    case = gaussians(3, [0.5, 0.5], 0)
    assert len(case.run(0, x0=np.zeros(3), search=False).modes) == 1


def test_a_mode_met_while_sampling_restarts_the_tuning():
    """It is hidden for as long as the first search lasts."""

    class Late(ggs.AdaptiveSliceSampler):
        def tune(self, *arguments):
            tuned = super().tune(*arguments)
            shown.append(True)
            return tuned

    def log_density(x):
        return np.logaddexp(-x * x / 2, -((x - 4.5) ** 2) / 0.18 + 1.2 if shown else -np.inf)

    shown = []
    trace = Late(log_density).run(0.0, rng=0)
    assert trace.tuning.searches > 1
    assert [mode.weight.value for mode in trace.modes] == pytest.approx([0.5, 0.5], abs=0.07)


def test_a_search_that_ends_while_finding_modes_has_not_converged(monkeypatch):
    monkeypatch.setattr(search, "MAX_MODES", 20)
    arguments = {"bounds": [(0, 20 * np.pi)] * 3, "vectorized": True, "rng": 0}
    with pytest.raises(ggs.ConvergenceError, match="still finding new modes") as caught:
        ggs.sample(lambda x: 30 * np.sin(x).sum(axis=1), **arguments)
    assert "still finding new modes" in str(caught.value.trace.summary())


@pytest.mark.parametrize("periodic", [["phase"], [1], "phase"])
def test_an_angle_across_its_seam(periodic):
    def log_density(x):
        assert 0 <= x[1] <= 360
        return 50 * np.cos(np.radians(x[1] - 2)) - (x[0] - np.sin(np.radians(x[1]))) ** 2 / 2

    options = {"bounds": [None, (0, 360)], "names": ["a", "phase"], "rng": 0}
    trace = ggs.sample(log_density, [0, -90], periodic=periodic, **options)
    (mode,) = trace.modes
    sd = np.degrees(stats.vonmises(50).std())
    assert (mode.mean[1] + 180) % 360 - 180 == pytest.approx(2, abs=0.15 * sd)
    assert trace.summary()["phase"].sd == pytest.approx(sd, rel=0.12) == mode.sd[1]
    exact = math.log(360 * special.i0(50) * math.sqrt(2 * math.pi))
    assert trace.log_evidence().value == pytest.approx(exact, abs=0.05)


def test_a_flat_angle():
    trace = ggs.sample(lambda x: 0.0, bounds=(-1, 1), periodic=[0], rng=0)
    assert np.histogram(trace.draws, 4)[0] / trace.draws.size == pytest.approx([0.25] * 4, abs=0.06)
    assert trace.log_evidence().value == pytest.approx(math.log(2), abs=0.06)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"periodic": ["z"]}, "names or indices"),
        ({"periodic": [2]}, "names or indices"),
        ({"periodic": [0], "bounds": (0, None)}, "span one period"),
        ({"x0": None, "bounds": [(0, 1), None]}, "x0 must be given"),
        ({"x0": None, "bounds": [(0, 1)] * 2, "search": False}, "x0 must be given"),
        ({"bounds": (1, 1)}, "nothing to sample"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(ValueError, match=message):
        ggs.sample(lambda x: -x @ x, **{"x0": [1, 1], **options})


def test_a_box_with_no_density_in_it():
    with pytest.raises(ggs.DensityError, match="zero or undefined at all"):
        ggs.sample(lambda x: -np.inf, bounds=[(0, 1)] * 2, rng=0)
