"""Each move of ggs.sample leaves a lopsided target invariant, under a fit that suits it badly."""

import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from ggs.continuous import laplace, mixture, symmetry, triangular
from ggs.continuous._mixture import CompiledTransform, Mixture
from ggs.continuous._walker import Walker, run_together
from ggs.continuous.domain import Domain
from ggs.continuous.mixture import Moves, Peak, Student, Transform
from ggs.continuous.preconditioner import Preconditioner
from ggs.model._transforms import BoundTransform as Kind

DOMAIN = Domain(np.array([0, 0, -np.inf, -1]), np.array([np.inf, 1, np.inf, 3]), np.arange(4) == 3)
DRAWS = 20_000
SIGNIFICANT = 1e-6


def log_density(x):
    """a ~ Gamma(2), b ~ Beta(0.7, 3), c ~ N(ab, 1/4), and an angle of period 4 about its seam."""
    a, b, c, angle = x.T
    turn = 2 * np.cos((angle + 0.8) * np.pi / 2)
    return np.log(a) - a - 0.3 * np.log(b) + 2 * np.log1p(-b) - 2 * (c - a * b) ** 2 + turn


def exact(rng, count):
    a, b = rng.gamma(2, size=count), rng.beta(0.7, 3, count)
    angle = (rng.vonmises(0, 2, count) * 2 / np.pi + 0.2) % 4 - 1
    return np.column_stack([a, b, rng.normal(a * b, 0.5), angle])


def fit(kinds, shift, seed, leaders=(), parts=1):
    rng = np.random.default_rng(seed)
    x = exact(rng, 60)
    transform = Transform(np.array([0, 0, 0, shift]), np.array(kinds, np.int8))
    transform = replace(transform, asinh=np.array([[1, 0, 0.7, 0], [2, 1, 0.3, 1]]))
    if leaders:
        straight = triangular.fit(CompiledTransform(DOMAIN, transform).to_u(x)[0], list(leaders))
        straight = replace(straight, limits=straight.limits / 4)  # so that clipping is at work too
        transform = replace(transform, triangular=straight)
    u = CompiledTransform(DOMAIN, transform).to_u(x)[0]
    students = []
    for i in range(parts):
        directions = (np.eye(4) + 0.3 * rng.normal(size=(4, 4))) * u.std(axis=0) / (1 + i)
        students.append(Student.of(Preconditioner(u[i], directions), 3.0 + 6 * i, -math.log(parts)))
    blank = laplace.fit_of(Peak(x[0], 0, np.eye(4), np.eye(4), seed / 2, True), DOMAIN)
    return replace(blank, transform=transform, students=students)


FITS = [
    fit([Kind.PLAIN] * 4, 0.0, 0),
    fit([Kind.LOG_ABOVE, Kind.LOGIT, Kind.ASINH, Kind.LOGIT], -1.7, 1, parts=2),
    fit([Kind.ROOT_ABOVE, Kind.LOG_BELOW, Kind.PLAIN, Kind.PLAIN], 1.9, 2, leaders=[1, 0]),
    fit([Kind.PLAIN, Kind.ROOT_BELOW, Kind.PLAIN, Kind.ROOT_ABOVE], 0.4, 3, leaders=[2]),
]
MOVES = {
    "candidates": Moves(3, 0, 0, math.inf),
    "lines and scales": Moves(0, 4, 0, math.inf),
    "ellipses": Moves(0, 2, 1, math.inf),
    "local moves only where stuck": Moves(0, 0, 0.5, 2.0),
    "local moves mostly where stuck": Moves(1, 0.2, 0.5, 2.0),
}


def walk(moves, starts, fits=FITS, width=1, spoil=lambda x: 0, drawn_from=None, steps=6):
    rng = np.random.default_rng(1)
    proposal, walkers = mixture.proposal(DOMAIN, fits), []

    def density(x):
        return log_density(x) + spoil(x)

    candidates = (drawn_from or proposal).sample(rng, len(starts) * steps * moves.candidates)
    with np.errstate(invalid="ignore"):
        values = np.where(np.isnan(candidates[:, 0]), -np.inf, density(candidates))
    parts = zip(np.split(candidates, len(starts)), np.split(values, len(starts)), strict=True)
    for x, value, (points, heights) in zip(starts, density(starts), parts, strict=True):
        walkers.append(Walker(proposal, moves, x, value, 0, rng, points, heights, 1, steps))
    run_together(walkers, density, width, 8)
    return np.array([walker.draws[0] for walker in walkers])


def least_p_value(before, after):
    """Paired tests that bounded functions of the point, and of its weight, keep their means."""
    proposal = mixture.proposal(DOMAIN, FITS)

    def features(x):
        return np.column_stack([x, log_density(x), log_density(x) - proposal.at(x)[0]])

    cuts = np.quantile(features(before), [0.1, 0.5, 0.9], axis=0)[:, None]
    changes = 1.0 * (features(after) < cuts) - (features(before) < cuts)
    z = changes.sum(axis=1) / np.sqrt((changes**2).sum(axis=1) + 1)
    return 2 * stats.norm.sf(np.abs(z).max()) * z.size


@pytest.mark.parametrize("name", MOVES)
def test_invariance(name):
    before = exact(np.random.default_rng(0), DRAWS)
    after = walk(MOVES[name], before)
    assert (after != before).any(axis=1).mean() > 0.2
    assert least_p_value(before, after) > SIGNIFICANT


@pytest.mark.parametrize("name", MOVES)
def test_a_move_that_lacks_a_jacobian_fails(name):
    before = exact(np.random.default_rng(0), DRAWS)
    after = walk(MOVES[name], before, spoil=lambda x: -0.3 * np.log(x[:, 0]))
    assert least_p_value(before, after) < SIGNIFICANT


def test_candidates_from_other_weights_than_they_are_scored_by_fail():
    before = exact(np.random.default_rng(0), DRAWS)
    even = Mixture(DOMAIN, FITS, np.log(np.full(4, 0.25)))
    assert least_p_value(before, walk(MOVES["candidates"], before, drawn_from=even)) < SIGNIFICANT


def test_looking_ahead_changes_no_draw():
    start, moves = exact(np.random.default_rng(0), 1), Moves(1, 2, 0.5, 2.0)
    np.testing.assert_array_equal(
        walk(moves, start, steps=200), walk(moves, start, width=64, steps=200)
    )


@pytest.mark.parametrize("one", FITS)
def test_a_fits_density_is_that_of_its_draws(one):
    """Over exact draws, the mean of q / f gives the share of q's draws that land inside."""
    rng, proposal = np.random.default_rng(0), mixture.proposal(DOMAIN, [one])
    mass = math.gamma(0.7) * 2 / math.gamma(3.7) * math.sqrt(math.pi / 2) * 4 * np.i0(2)

    def central(x):
        return (abs(x[:, :3] - [1.5, 0.25, 0.3]) < [1.2, 0.22, 0.8]).all(axis=1)

    x = exact(rng, 100_000)
    ratios = central(x) * np.exp(proposal.at(x)[0] - log_density(x)) * mass
    share = central(proposal.sample(rng, len(x)))
    assert abs(ratios.mean() - share.mean()) < 5 * math.sqrt((ratios.var() + share.var()) / len(x))


@given(st.floats(-2, 2))
def test_no_candidate_rounds_onto_the_seam_of_an_angle(shift):
    """Only other fits would score it there, and its weight would hold a chain for ever."""
    one = fit([Kind.PLAIN, Kind.PLAIN, Kind.PLAIN, Kind.LOGIT], 0.0, 0)
    directions = np.diag([0.1, 0.01, 1, 30])
    student = Student.of(Preconditioner(np.array([2, 0.5, 0, 0]), directions), 3)
    one = replace(one, transform=replace(one.transform, shift=np.r_[0, 0, 0, shift]))
    proposal = mixture.proposal(DOMAIN, [replace(one, students=[student])])
    x = proposal.sample(np.random.default_rng(0), 2000)
    assert np.isfinite(proposal.at(x[~np.isnan(x[:, 0])])[0]).all()


@given(st.sampled_from(FITS), st.integers(0, 2**32))
def test_a_transform_has_its_inverse_and_its_exact_jacobian(one, seed):
    transform = CompiledTransform(DOMAIN, replace(one.transform, shift=np.zeros(4)))
    x = np.random.default_rng(seed).uniform([0.1, 0.05, -2, -0.9], [6, 0.95, 2, 2.9], (1, 4))
    u, log_jacobian = transform.to_u(x)
    np.testing.assert_allclose(transform.to_x(u), x, atol=1e-9)
    slopes = (transform.to_u(x + 1e-7 * np.eye(4))[0] - u) / 1e-7
    assert np.linalg.slogdet(slopes)[1] == pytest.approx(log_jacobian[0], abs=1e-3)


@given(st.sampled_from(FITS), st.permutations(range(4)))
def test_a_copy_has_its_fits_density_at_the_relabelled_point(fit, row):
    x, row = exact(np.random.default_rng(0), 20), np.array(row)
    domain = Domain(DOMAIN.lower[row], DOMAIN.upper[row], DOMAIN.periodic[row])
    copy = mixture.proposal(domain, [symmetry.permuted(fit, row)])
    expected = mixture.proposal(DOMAIN, [fit]).at(x)[0]
    np.testing.assert_allclose(copy.at(x.take(row, axis=1))[0], expected, rtol=1e-9)
