import math
import pickle
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.special import softmax, stirling2

import ggs
from ggs.cli.demos import components as coal
from ggs.run import runner

UNIT = {"x": stats.uniform()}
COUNTS = np.arange(400)


def flat(components, shared):
    return 0.0


def assert_counts(trace, exact):
    assert trace.converged
    ess = trace.diagnostics()["count"].ess
    found = np.bincount(trace.count.ravel(), minlength=len(exact))[: len(exact)] / trace.count.size
    assert (np.abs(found - exact) <= 4.5 * np.sqrt(exact * (1 - exact) / ess) + 2e-3).all()


def assert_near(estimate, exact):
    assert np.all(np.abs(estimate.value - np.asarray(exact)) <= 4 * estimate.mcse)


@pytest.fixture(scope="module")
def coal_trace():
    return ggs.sample_components(numba.njit(coal.log_likelihood), **coal.priors(), ess=6000, rng=0)


def test_greens_coal_model(coal_trace):
    exact = [0.0567, 0.2454, 0.2902, 0.2291, 0.1157, 0.0441, 0.0139]
    found = coal_trace.count_posterior()
    for count, probability in enumerate(exact, 1):
        assert found[count].value == pytest.approx(probability, abs=0.02)
        assert_near(found[count], probability)
    assert_near(coal_trace.bayes_factor(2, 1), 0.2454 / 0.0567 / 1.5)


def test_the_evidence_at_a_count_far_below_those_that_jumps_propose(coal_trace):
    assert coal_trace.tuning.joint.counts.max() >= 4
    one, two = coal_trace.log_evidence(1), coal_trace.log_evidence(2)
    error = math.hypot(one.mcse, two.mcse)
    assert abs(two.value - one.value - math.log(0.2454 / 0.0567 / 1.5)) < 4.5 * error < 0.5


def test_a_cheap_default_run_makes_each_probability_precise():
    errors = [
        max(p.mcse for p in trace.count_posterior().values())
        for options in ({}, {"ess": 1000})
        for trace in [ggs.sample_components(flat, UNIT, stats.poisson(2), rng=0, **options)]
    ]
    assert errors[0] <= 0.006 < errors[1]


def test_the_shipped_dates_are_the_published_ones(data):
    published = np.loadtxt(data / "transdimensional/coal.csv", skiprows=1)
    np.testing.assert_allclose(ggs.datasets.coal(), published, atol=1e-4, rtol=0)


def test_each_draw_has_its_components(coal_trace):
    for chain, draw in [(0, 0), (1, 17), (3, -1)]:
        rows, k = coal_trace.components[chain, draw], coal_trace.count[chain, draw]
        assert rows.shape == (k, 2)
        value = coal.log_likelihood(rows, coal_trace.shared[chain, draw])
        assert coal_trace.log_density[chain, draw] == pytest.approx(
            value + stats.poisson(3).logpmf(k)
        )
    pairs = coal_trace.given_count(2, sort_by="year")
    assert pairs.shape == ((coal_trace.count == 2).sum(), 2, 2)
    assert np.median(pairs[:, :, 0], axis=0) == pytest.approx([1890, 1948], abs=2)


def test_plot_summary_and_xarray(coal_trace):
    labels = [axes.get_xlabel() for axes in coal_trace.plot().axes]
    assert labels == ["count", "draw", "year", "rate"]
    names = ["first_rate", "count", "sum(year)", "sum(rate)", "log_density"]
    assert list(coal_trace.summary()) == list(coal_trace.to_xarray()) == names


@pytest.mark.parametrize(
    "count", [stats.poisson(0.3), stats.geom(0.3), stats.randint(2, 6), stats.poisson(80)]
)
def test_a_flat_likelihood_gives_the_prior_back(count):
    component = {"a": stats.cauchy(), "b": stats.bernoulli(0.2)}
    trace = ggs.sample_components(flat, component, count, rng=1)
    assert_counts(trace, count.pmf(COUNTS))
    beyond = trace.expectation(lambda rows, _: [(rows[:, 0] > 10).sum(), rows[:, 1].sum()])
    assert_near(beyond, count.mean() * np.array([stats.cauchy.sf(10), 0.2]))


@settings(max_examples=5)
@given(st.lists(st.floats(0.1, 1), min_size=2, max_size=5), st.integers(0, 3))
def test_any_prior_and_evidence_on_the_count(weights, least):
    def evidence(components, shared):
        return math.log(weights[len(components) - least])

    count = stats.randint(least, least + len(weights))
    trace = ggs.sample_components(evidence, UNIT, count, ess=400, rng=2)
    assert_counts(trace, np.r_[np.zeros(least), weights] / sum(weights))


def test_a_needle_that_no_draw_from_the_prior_would_hit():
    def needle(components, shared):  # each component's evidence is 1
        return -0.5 * (((components - 0.3) / 1e-4) ** 2).sum() + components.size * 8.291402

    component = dict.fromkeys("abc", stats.uniform())
    trace = ggs.sample_components(needle, component, stats.poisson(1), ess=500, rng=3)
    assert_counts(trace, stats.poisson(1).pmf(COUNTS))


def test_a_total_known_so_well_that_only_splits_and_merges_change_the_count():
    def total(components, shared):
        return -0.5 * ((sum(components[:, 0].tolist()) - 10) / 1e-4) ** 2

    trace = ggs.sample_components(total, {"mass": stats.gamma(3)}, stats.poisson(3), rng=4)
    logs = stats.poisson(3).logpmf(COUNTS[1:]) + stats.gamma(3 * COUNTS[1:]).logpdf(10)
    assert_counts(trace, np.r_[0, softmax(logs)])


def test_a_total_of_whole_numbers_that_is_known_exactly():
    def total(components, shared):
        return 0.0 if sum(components[:, 0].tolist()) == 3000 else -math.inf

    model = {"photons": stats.geom(0.001)}, stats.poisson(3)
    trace = ggs.sample_components(total, *model, x0=([[3000]], []), ess=400, rng=4)
    k = COUNTS[1:]
    logs = stats.poisson(3).logpmf(k) + stats.nbinom(k, 0.001).logpmf(3000 - k)
    assert_counts(trace, np.r_[0, softmax(logs)])


def test_shared_parameters_far_from_their_priors_at_any_scale_and_correlation():
    def sharp(components, shared):
        a, b, big, small, far = shared.tolist()
        misfits = (a + b - 1e3) / 1e-4, (big - 1e6) / 0.1, (small - 1e-6) / 1e-8, far - 200
        return -0.5 * sum(misfit**2 for misfit in misfits)

    shared = {
        "a": stats.norm(0, 10),
        "b": stats.uniform(-1e4, 2e4),
        "big": stats.cauchy(),
        "small": stats.halfnorm(),
        "far": stats.norm(),
    }
    trace = ggs.sample_components(sharp, UNIT, stats.poisson(1), shared, rng=5)
    assert_near(trace.expectation(lambda _, shared: shared), [0, 1e3, 1e6, 1e-6, 100])
    spreads = trace.shared.std(axis=(0, 1))
    assert spreads == pytest.approx([10, 10, 0.1, 1e-8, math.sqrt(0.5)], rel=0.1)


def test_narrow_peaks_from_a_cold_start():
    x, places = np.linspace(0, 1, 500), np.array([0.11, 0.35, 0.37, 0.6, 0.93])
    y = np.exp(-0.5 * ((x - places[:, None]) / 0.003) ** 2).sum(axis=0)
    y += np.random.default_rng(0).normal(0, 0.01, len(x))

    @numba.njit
    def fit(components, shared):
        rest = y.copy()
        for place, height in components:
            for i in range(max(0, int(499 * place) - 12), min(500, int(499 * place) + 13)):
                rest[i] -= height * math.exp(-0.5 * ((x[i] - place) / 0.003) ** 2)
        return -0.5 * (rest**2).sum() / shared[0] ** 2 - len(x) * math.log(shared[0])

    component = {"place": stats.uniform(), "height": stats.uniform(0.2, 5)}
    noise = {"noise": stats.loguniform(1e-4, 10)}
    trace = ggs.sample_components(fit, component, stats.poisson(2), noise, ess=400, rng=6)
    assert trace.count_posterior()[5].value > 0.9
    assert trace.given_count(5, "place")[:, :, 0].mean(axis=0) == pytest.approx(places, abs=2e-4)


def test_components_do_not_pile_up_to_mend_a_baseline_that_starts_wrong():
    x = np.linspace(0, 1, 40)
    powers = x[:, None] ** np.arange(5)
    y = powers @ [1, 2, -3, 1, 1] + np.exp(-0.5 * ((x - 0.4) / 0.03) ** 2)

    @numba.njit
    def fit(peaks, terms):
        total = 0.0
        for i in range(len(x)):
            rest = y[i]
            for j in range(len(terms)):
                rest -= terms[j] * powers[i, j]
            for place, height in peaks:
                rest -= height * math.exp(-0.5 * ((x[i] - place) / 0.03) ** 2)
            total -= 50 * rest * rest
        return total

    peak, terms = {"place": stats.uniform(), "height": stats.norm()}, stats.norm(np.zeros(5), 5)
    trace = ggs.sample_components(
        fit, peak, stats.poisson(2), {"terms": terms}, warmup=400, draws=50, rng=0
    )
    assert np.median(trace.count) <= 2  # about 20 without the first climb


def test_a_short_segment_whose_two_ends_help_only_together():
    n, y = 1000, np.random.default_rng(4).normal(0, 1, 1000)
    y[400:404] += 4.5
    sums = np.r_[0, y.cumsum()]
    # Between two edges the level integrates out, and change-points in one gap act as one.
    a, b = np.triu_indices(n + 1, 1)
    precision, evidence = b - a + 1 / 9, np.zeros((n + 1, n + 1))
    evidence[a, b] = np.exp((sums[b] - sums[a]) ** 2 / (2 * precision)) / np.sqrt(9 * precision)
    k, exact, reach = np.arange(10), np.zeros(10), evidence[0]
    for gaps in k:
        exact += reach[n] * math.factorial(gaps) * stirling2(k, gaps) / (n - 1.0) ** k
        reach = reach @ evidence
    exact *= stats.poisson(2).pmf(k)

    def steps(changes, shared):
        start, level, total = 0, shared[0], 0.0
        for place, following in [*sorted(changes.tolist()), (n - 1, 0)]:
            end = int(place) + 1
            total += level * (sums[end] - sums[start] - (end - start) * level / 2)
            start, level = end, following
        return total

    component = {"place": stats.uniform(0, n - 1), "level": stats.norm(0, 3)}
    model = component, stats.poisson(2), {"first": stats.norm(0, 3)}
    assert_counts(ggs.sample_components(steps, *model, ess=200, rng=0), exact / exact.sum())


@pytest.mark.parametrize("seed", range(3))
def test_two_likely_ranges_of_the_count_with_unlikely_counts_between(seed):
    logs = np.r_[0, 0, -30, -30, np.full(396, 3)]
    trace = ggs.sample_components(
        lambda rows, _: logs[len(rows)], UNIT, stats.poisson(1.5), ess=300, rng=seed
    )
    assert_counts(trace, softmax(logs + stats.poisson(1.5).logpmf(COUNTS)))


@pytest.mark.parametrize("count", [0, 3])
def test_a_fixed_count(count):
    trace = ggs.sample_components(flat, UNIT, count, {"s": stats.expon()}, ess=400, rng=0)
    assert trace.count_posterior()[count].value == 1
    assert_near(trace.expectation(lambda rows, s: rows.sum() + s[0]), count / 2 + 1)
    assert len(trace.plot().axes) == 3


def test_data_that_rule_out_every_component():
    trace = ggs.sample_components(lambda rows, _: -1e3 * len(rows), UNIT, stats.poisson(1), rng=0)
    assert trace.converged
    assert not trace.count.any()


def test_a_function_may_change_or_keep_its_arguments_and_stays_inside_the_priors():
    kept = []

    def rude(components, shared):
        assert ((components > 2) & (components < 3)).all()
        assert shared[0] > 0
        kept.append(components)
        components[:], shared[:] = len(kept), -1
        return np.zeros(1, np.float32)

    model = {"x": stats.uniform(2, 1)}, stats.poisson(2), {"s": stats.gamma(0.01)}
    options = {"draws": 50, "warmup": 100, "rng": 0}
    trace = ggs.sample_components(rude, *model, **options)
    assert_same(trace, ggs.sample_components(flat, *model, **options))
    assert trace.evaluations == len(kept)
    assert all((rows == call).all() for call, rows in enumerate(kept, 1))


def nan_later(components, shared):
    return math.nan if len(components) > 5 else 0.0


def raises_later(components, shared):
    if len(components) > 8:
        raise KeyError("mine")
    return 0.0


@pytest.mark.parametrize(
    ("function", "kind"),
    [(nan_later, ggs.DensityError), (raises_later, KeyError), (numba.njit(raises_later), KeyError)],
)
def test_a_failure_surfaces_with_its_point_and_the_draws_so_far(function, kind):
    with pytest.raises(kind) as caught:
        ggs.sample_components(function, UNIT, stats.poisson(0.4), warmup=0, draws=10**5, rng=0)
    assert len(caught.value.point["components"]) > 5
    trace = caught.value.trace
    assert trace.components[0, -1].shape == (trace.count[0, -1], 1)


def narrow(components, shared):
    return 0.0 if len(components) and (abs(components - 0.5) < 1e-7).all() else -math.inf


def test_a_start_is_needed_only_when_the_priors_cannot_find_one():
    with pytest.raises(ggs.DensityError, match=r"-inf at all of.*'components'.*x0="):
        ggs.sample_components(narrow, UNIT, stats.poisson(1), rng=0)
    trace = ggs.sample_components(narrow, UNIT, stats.poisson(1), x0=([[0.5]], []), rng=0)
    assert trace.converged


@pytest.mark.parametrize(
    ("start", "message"),
    [
        (([[0.25]], []), r"-inf at the start.*0\.25"),
        (([[2]], []), r"2\.0.*outside the priors"),
        (([], []), "count's prior rules out"),
        (([[0.5, 0.5]], []), r"shape \(k, 1\)"),
        (0.5, "must be a pair"),
    ],
)
def test_a_bad_start(start, message):
    with pytest.raises(ValueError, match=message):
        ggs.sample_components(narrow, UNIT, stats.geom(0.5), x0=start)


def test_a_start_with_discrete_values():
    component = {"a": stats.poisson(2), "b": stats.rv_discrete(values=([0.5, 4], [0.5, 0.5]))}
    seen = []
    ggs.sample_components(
        lambda rows, _: seen.append(rows) or 0,
        component,
        2,
        x0=([[0, 4], [7, 0.5]], []),
        draws=1,
    )
    assert seen[0].tolist() == [[0, 4], [7, 0.5]]


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda rows, s: -3 * math.log(s[0]), "improper.*'s'"),
        (lambda rows, s: len(rows) ** 2, "count has reached its limit"),
    ],
)
def test_an_improper_posterior(function, message):
    with pytest.raises(ggs.DensityError, match=message):
        ggs.sample_components(function, UNIT, stats.geom(0.5), {"s": stats.expon()}, rng=0)


def test_chains_that_never_agree_on_the_count():
    def no_way_across(components, shared):
        return -math.inf if 0 < len(components) < 5 else 0.0

    count = stats.rv_discrete(values=(range(6), [0.5, *[1e-9] * 4, 0.5 - 4e-9]))
    with pytest.raises(ggs.ConvergenceError, match="count") as caught:
        ggs.sample_components(
            no_way_across, UNIT, count, chains=8, warmup=100, max_draws=200, rng=0
        )
    assert set(caught.value.trace.count_posterior()) == {0, 5}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((flat, {}, 1), "1 to 50 parameters"),
        ((flat, stats.norm(), 1), "must map names"),
        ((flat, UNIT, 1, {"count": stats.norm()}), "cannot be named 'count'"),
        ((None, UNIT, 1), "must be a function"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        ggs.sample_components(*arguments)


def small_run(**options):
    options = {"draws": 40, "warmup": 200, "chains": 2, "rng": 7} | options
    return ggs.sample_components(coal.log_likelihood, **coal.priors(), **options)


def assert_same(one, other):
    np.testing.assert_array_equal(one.log_density, other.log_density)
    np.testing.assert_array_equal(one.shared, other.shared)
    np.testing.assert_array_equal(*(np.concatenate(t.components.ravel()) for t in (one, other)))


def test_one_seed_gives_one_result_however_it_is_run(monkeypatch):
    alone = small_run()
    assert_same(alone, small_run(workers=2))
    with ThreadPoolExecutor(2) as threads:
        assert_same(alone, small_run(executor=threads))
    assert_same(alone, small_run(draws=15).extend(draws=40))
    monkeypatch.setattr(runner, "CHUNK_SECONDS", 0)
    assert_same(alone, small_run())


@pytest.mark.parametrize("slow", [False, True])
def test_a_run_interrupted_in_warm_up_resumes(slow, tmp_path, monkeypatch):
    """A slow likelihood's calls are journalled, at points of every count."""
    monkeypatch.setattr("ggs.run.calls._WORTH_KEEPING", 1e-12 if slow else math.inf)
    calls = iter(range(4000))

    def interrupted(components, shared):
        if next(calls, None) is None:
            raise KeyboardInterrupt
        return coal.log_likelihood(components, shared)

    options = {"draws": 40, "warmup": 200, "chains": 2, "rng": 7, "checkpoint": tmp_path / "run"}
    with pytest.raises(KeyboardInterrupt):
        ggs.sample_components(interrupted, **coal.priors(), **options)
    assert_same(small_run(), small_run(checkpoint=tmp_path / "run"))
    for function, count in [(flat, stats.poisson(3)), (coal.log_likelihood, stats.poisson(4))]:
        with pytest.raises(ggs.CheckpointError, match="another problem"):
            ggs.sample_components(function, **coal.priors() | {"count": count}, **options)


def test_a_saved_trace_needs_no_model(tmp_path):
    trace = ggs.sample_components(flat, UNIT, stats.poisson(2), ess=100, rng=0)
    factor = trace.bayes_factor(30, 2)
    assert abs(factor.log.value) < 4.5 * factor.log.mcse < 0.5
    trace.save(tmp_path / "run")
    for copy in (ggs.load(tmp_path / "run"), pickle.loads(pickle.dumps(trace))):
        assert_same(trace, copy)
        assert copy.bayes_factor(30, 2).log == factor.log
        assert copy.bayes_factor(0, 2).value == pytest.approx(1, rel=0.6)
        with pytest.raises(ValueError, match="checkpoint="):
            copy.bayes_factor(40, 2)
        assert copy.component_names == ["x"]


def test_a_phase_near_zero_is_found_at_both_ends_of_its_prior():
    def phase(components, shared):
        return 1e4 * math.cos(components[0, 0] - 0.005)

    trace = ggs.sample_components(phase, {"phase": stats.uniform(0, 2 * math.pi)}, 1, rng=0)
    assert_near(trace.expectation(lambda rows, _: rows[0, 0] > 3), stats.norm.cdf(-0.5))
