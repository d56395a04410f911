"""From a motif that the search found to its matrix and its sites, by sampling the posterior."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ggs.bio.motifs._sites import Alignment
from ggs.bio.motifs.encoded import Marks
from ggs.bio.motifs.kernel import SiteKernel, SiteTrace
from ggs.bio.motifs.model import Floats, MotifModel
from ggs.bio.motifs.motif import Site, Survey
from ggs.bio.motifs.search import Optimizer, Run
from ggs.run.options import RunOptions
from ggs.run.runner import Job, run_each

Tally = NDArray[np.float32]  # (strand, position): the probability of a site

_USUAL_WIDTH = 10
_FEW_SITES = 100  # fewer cannot tell weak flanks from none, so up to that width all are shown
_WEAK_FLANK = 0.04  # nats from the letters' frequencies: with more sites, a flank must have this
_ROOMY = 4 * _USUAL_WIDTH  # letters, in a sequence that has flanks to show
_KEPT = 0.95  # the share of sites that must have room for a flank

_LISTED = 0.12  # under anr, the least probability of a reported site; chosen on the CRP sites
_FAINT = 0.01  # windows less probable than this are left out of the matrix
_TELLING = 0.1  # and those less probable than this say nothing of whether a sequence has a site
_ERASED = 0.3  # windows more probable than this are erased, with a random draw of the others
_MAX_SHARE = 0.95  # of the units, that have a site at the start
# The letters that all chains together, and that one chain's draws, should cover; with the limits
# on their numbers. More letters pin down the matrix, so that fewer draws are as precise.
_CHAIN_LETTERS, _MAX_CHAINS, _ONE_CHAIN_LETTERS = 30_000, 12, 1_000_000
_DRAW_LETTERS, _DRAWS = 300_000, (8, 120)
_WARMUP = 3  # sweeps: the chains start at the mode


class Called(NamedTuple):
    """A motif's matrix and its sites."""

    pwm: Floats
    sites: list[Site]
    starts: NDArray[np.int64]  # of those sites, in the encoded sequences
    density: float  # the expected sites a letter


def with_flanks(model: MotifModel, run: Run, rng: np.random.Generator) -> Run:
    """A run in the frame to report: its most probable one, and weak flanks if that is narrow."""
    optimizer, text = Optimizer(model, run.piece, rng), model.encoded
    sites, counts = optimizer.reframed(run.sites, len(run.counts), run.mirrored)
    if optimizer.chain.count >= _KEPT * len(run.starts):  # else too many have no room for flanks
        run = replace(run, sites=sites, counts=counts)
    width = len(run.counts)
    pad = min((_USUAL_WIDTH + 1 - width) // 2, (model.max_width - width) // 2)
    if pad <= 0 or np.median(text.lengths) < _ROOMY or not len(run.starts):
        return run
    letters = text.spelled(run.sites[run.sites >= 0], width, pad)
    shares = np.array([(letters == code).mean(0) for code in range(text.size)]).T
    # Only as far as its sites have room, or those at the end of a sequence would be lost.
    shown = shares.sum(1) >= _KEPT
    if len(run.starts) >= _FEW_SITES:
        # The background's contexts can explain a flank that still belongs in the matrix.
        odds = np.maximum(shares, 1e-9) / text.background.frequencies
        noise = (text.size - 1) / len(run.starts)  # twice what chance gives on average
        shown &= (shares * np.log(odds)).sum(1) > _WEAK_FLANK + noise
    before, after = shown[:pad][::-1].cumprod().sum(), shown[-pad:].cumprod().sum()
    sides = (min(before, after),) * 2 if run.mirrored else (before, after)
    return replace(run, counts=np.pad(run.counts, (sides, (0, 0))))


def sampled(model: MotifModel, run: Run, survey: Survey, name: str, options: RunOptions) -> Called:
    """The posterior of the sites, with the matrix integrated out."""
    model = _at_width(model, run, survey)
    # A palindrome's halves are untied here: many are symmetric only roughly.
    start = (model.columns.mean(run.counts), _share(len(run.starts), model))
    job = Job(SiteKernel(model), start, name=name)
    (trace,) = run_each([job], _lengths(len(model.encoded.codes), options))
    assert isinstance(trace, SiteTrace)
    tally = trace.tally
    del trace  # each chain holds a tally of its own
    return _call(model, tally, run.mirrored, survey)


def fixed(
    model: MotifModel, run: Run, survey: Survey, rng: np.random.Generator, refit: bool = False
) -> Called:
    """The posterior of the sites given the run's matrix, which ``refit`` remakes from them."""
    model = _at_width(model, run, survey)
    pwm = model.columns.mean(run.counts)
    tally = _given(model, pwm, _share(run.counts[0].sum(), model), rng)[0]
    called = _call(model, tally, run.mirrored, survey)
    return called if refit else called._replace(pwm=pwm)


def draw(
    model: MotifModel, pwm: Floats, density: float, rng: np.random.Generator
) -> tuple[Tally, NDArray[np.int32]]:
    """The probabilities and a draw of a matrix's sites, of which a sequence may have any number."""
    model = replace(model, piece=len(pwm), required=False)
    tally, sites = _given(model, pwm, _share(density * len(model.encoded.codes), model), rng)
    return tally, sites[sites >= 0]


def any_sites(model: MotifModel, pwm: Floats, density: float, rng: np.random.Generator) -> Marks:
    """The positions in such sites."""
    tally, sites = draw(model, pwm, density, rng)
    starts = np.concatenate([sites >> 1, np.flatnonzero(tally.sum(0) > _ERASED)])
    return model.encoded.covering(starts, len(pwm))


def _at_width(model: MotifModel, run: Run, survey: Survey) -> MotifModel:
    width = len(run.counts)
    # A motif that recurs within sequences is sampled so, even if one site of each is reported.
    piece = width if survey.model == "anr" or run.piece else 0
    return replace(model, min_width=width, max_width=width, piece=piece)


def _share(sites: float, model: MotifModel) -> float:
    return float(min(_MAX_SHARE, (sites + 1) / model.units))


def _given(
    model: MotifModel, pwm: Floats, share: float, rng: np.random.Generator
) -> tuple[Tally, NDArray[np.int32]]:
    """Each window's probability given a matrix, and a draw of the sites."""
    chain = Alignment(model)
    tally = np.zeros((1 + model.both_strands, len(model.encoded.codes)), np.float32)
    chain.align(pwm, False, share, rng, tally)
    return tally, chain.sites


def _lengths(letters: int, options: RunOptions) -> RunOptions:
    """The options, with a run that is shorter the better the data pin down the matrix."""
    chains = np.clip(_CHAIN_LETTERS // letters, 1 + (letters < _ONE_CHAIN_LETTERS), _MAX_CHAINS)
    defaults: RunOptions = {"chains": int(chains), "warmup": _WARMUP}
    if options.get("ess") is None and options.get("max_draws") is None:
        defaults["draws"] = int(np.clip(_DRAW_LETTERS // letters, *_DRAWS))
    given: Any = {key: value for key, value in options.items() if value is not None}
    return {**defaults, **given}


def _call(model: MotifModel, tally: Tally, mirrored: bool, survey: Survey) -> Called:
    width, bounds, either = model.min_width, model.encoded.bounds, tally.sum(0)
    starts = np.flatnonzero((either >= min(_FAINT, either.max())) & (either > 0))
    weights, chances = tally[:, starts], either[starts]
    pwm = model.columns.mean(_counts(model, starts, weights, mirrored))
    records = np.searchsorted(bounds, starts, "right") - 1
    if survey.model == "anr":
        called = _peaks(starts, chances, width)
    else:
        called = _best_of_each(records, chances, survey.model == "oops")
    names, chosen = survey.sequences.names, records[called].tolist()
    offsets = starts[called] - bounds[chosen]
    reverse = (weights[-1, called] > weights[0, called]) & (not mirrored)
    rows = zip(
        [names[record] for record in chosen],
        offsets.tolist(),
        (offsets + width).tolist(),
        np.where(reverse, "-", "+").tolist(),
        np.minimum(chances[called], 1).tolist(),
        chosen,
        strict=True,
    )
    return Called(pwm, list(map(Site._make, rows)), starts[called], float(either.mean()))


def _counts(
    model: MotifModel, starts: NDArray[Any], weights: NDArray[Any], mirrored: bool
) -> Floats:
    """The expected counts of letters by column."""
    text = model.encoded
    if len(text.silent):
        weights = weights * (text.silent[starts] == 0)
    counts = np.zeros((model.min_width, text.size))
    for column in range(model.min_width):
        letters = text.codes[starts + column]
        counts[column] += np.bincount(letters, weights[0], text.size)
        if model.both_strands:
            counts[-1 - column] += np.bincount(letters, weights[1], text.size)[::-1]
    return (counts + counts[::-1, ::-1]) / 2 if mirrored else counts


def _best_of_each(records: NDArray[Any], chances: NDArray[Any], required: bool) -> NDArray[Any]:
    """The most probable window of each sequence that more likely than not has a site."""
    order = np.lexsort((-chances, records))
    called: NDArray[Any] = order[np.diff(records[order], prepend=-1) > 0]
    if not required:
        present = np.bincount(records, chances * (chances > _TELLING))[records[called]]
        called = called[present >= min(0.5, present.max(initial=0))]
    return called


def _peaks(starts: NDArray[Any], chances: NDArray[Any], width: int) -> NDArray[Any]:
    """The windows to report as sites: of any that overlap, the most probable."""
    called = chances >= min(_LISTED, chances.max(initial=0))
    while True:
        (likely,) = np.nonzero(called)
        (clashes,) = np.nonzero(np.diff(starts[likely]) < width)
        if not len(clashes):
            return likely
        first, second = likely[clashes], likely[clashes + 1]
        called[np.where(chances[first] < chances[second], first, second)] = False
