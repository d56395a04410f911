"""From a motif that the search found to its matrix and its sites, by sampling the posterior."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ggs.bio.motifs import _background
from ggs.bio.motifs._sites import Alignment
from ggs.bio.motifs.kernel import SiteKernel, SiteTrace
from ggs.bio.motifs.model import Floats, MotifModel
from ggs.bio.motifs.motif import Site, Survey
from ggs.bio.motifs.search import Run
from ggs.run.options import RunOptions
from ggs.run.runner import Job, run_each

_LISTED = 0.12  # under anr, the least probability of a reported site
_FAINT = 0.01  # windows less probable than this are left out of the matrix


def sample_sites(
    model: MotifModel, run: Run, survey: Survey, name: str, options: RunOptions
) -> tuple[Floats, list[Site], NDArray[np.bool_]]:
    """A motif's matrix, its sites, and the positions to erase before looking for another."""
    width, rng = len(run.counts), np.random.default_rng(options["rng"])
    # A motif that recurs within sequences is sampled so, even if one site of each is reported.
    piece = width if survey.model == "anr" or run.piece else 0
    # Under the search's sharp prior, a few strong sites would shut out the weak ones.
    columns = model.columns.softened()
    model = replace(model, columns=columns, min_width=width, max_width=width, piece=piece)
    # A palindrome's halves are untied here: many are symmetric only roughly.
    start = (model.columns.mean(run.counts), _share(run.sites >= 0, model))
    job = Job(SiteKernel(model), start, name=name)
    (trace,) = run_each([job], _lengths(len(model.encoded.codes), options))
    assert isinstance(trace, SiteTrace)
    tally, states = trace.tally, [state.sites for state in trace.states]
    del trace

    if run.score < 10:
        # Chains can stray from a motif this weak. If they have, its matrix is taken as it stands.
        fixed = np.zeros_like(tally)
        Alignment(model).align(start[0], False, start[1], rng, fixed)
        if (tally * fixed).sum() < 0.5 * (fixed * fixed).sum():
            tally = fixed
    either = tally.sum(0)
    starts = np.flatnonzero(either >= min(_FAINT, either.max()))
    weights, chances = tally[:, starts], either[starts]
    pwm = model.columns.mean(_counts(model, starts, weights, run.mirrored))
    records = np.searchsorted(model.encoded.bounds, starts, "right") - 1
    if survey.model == "anr":
        called = np.flatnonzero(_peaks(starts, chances, width))
    else:
        order = np.lexsort((-chances, records))
        called = order[np.diff(records[order], prepend=-1) > 0]
        if survey.model == "zoops":
            present = np.bincount(records, chances * (chances > 0.1))[records[called]]
            called = called[present >= min(0.5, present.max())]
    names, chosen = survey.sequences.names, records[called].tolist()
    offsets = starts[called] - model.encoded.bounds[chosen]
    reverse = (weights[-1, called] > weights[0, called]) & (not run.mirrored)
    rows = zip(
        [names[record] for record in chosen],
        offsets.tolist(),
        (offsets + width).tolist(),
        np.where(reverse, "-", "+").tolist(),
        np.minimum(chances[called], 1).tolist(),
        chosen,
        strict=True,
    )
    sites = list(map(Site._make, rows))

    # Weak sites and second sites are erased too, or they would be found again as a new motif.
    any_number = replace(model, piece=width, required=False)
    chain, tally[:] = Alignment(any_number), 0
    chain.align(pwm, False, _share(states[0] >= 0, any_number), rng, tally)
    drawn = chain.sites
    erased = [starts[called], drawn[drawn >= 0] >> 1, np.flatnonzero(tally.sum(0) > 0.3)]
    return pwm, sites, covering(np.concatenate(erased), width, len(either))


def is_tandem(pwm: Floats, both_strands: bool) -> bool:
    """Whether the motif is a microsatellite or poly-A, whose impure copies escaped the mask."""
    size = pwm.shape[1]
    consensus = np.where(pwm.max(1) > 0.6, pwm.argmax(1), size).astype(np.uint8)
    marks = np.zeros_like(consensus)
    _background.mark_tandems(consensus, size, 12, 10, marks)
    if both_strands:  # on one strand, runs of a letter are what many proteins bind in RNA
        _background.mark_tandems(consensus, size, 1, 7, marks)
    return bool(marks.sum() > 0.75 * np.count_nonzero(consensus < size))


def covering(starts: NDArray[Any], width: int, length: int) -> NDArray[np.bool_]:
    """Which of ``length`` positions lie in windows of ``width`` from ``starts``."""
    covered = np.zeros(length, bool)
    for offset in range(width):
        covered[starts + offset] = True
    return covered


def _share(occupied: NDArray[np.bool_], model: MotifModel) -> float:
    return float(min(0.95, (occupied.sum() + 1) / model.units))


def _lengths(letters: int, options: RunOptions) -> RunOptions:
    """The options, with a run that is shorter the better the data pin down the matrix."""
    defaults: RunOptions = {
        "chains": int(np.clip(30_000 // letters, 1 + (letters < 10**6), 12)),
        "warmup": 3,
    }
    if options.get("ess") is None and options.get("max_draws") is None:
        defaults["draws"] = int(np.clip(300_000 // letters, 8, 120))
    given: Any = {key: value for key, value in options.items() if value is not None}
    return {**defaults, **given}


def _counts(
    model: MotifModel, starts: NDArray[Any], weights: NDArray[Any], mirrored: bool
) -> Floats:
    """The expected counts of letters by column."""
    encoded = model.encoded
    weights = weights * (encoded.silent[starts] == 0)
    counts = np.zeros((model.min_width, encoded.size))
    for column in range(model.min_width):
        letters = encoded.codes[starts + column]
        counts[column] += np.bincount(letters, weights[0], encoded.size)
        if model.both_strands:
            counts[-1 - column] += np.bincount(letters, weights[1], encoded.size)[::-1]
    return (counts + counts[::-1, ::-1]) / 2 if mirrored else counts


def _peaks(starts: NDArray[Any], chances: NDArray[Any], width: int) -> NDArray[np.bool_]:
    """The windows to report as sites: of any that overlap, the most probable."""
    called = chances >= min(_LISTED, chances.max())
    while True:
        (likely,) = np.nonzero(called)
        (clashes,) = np.nonzero(np.diff(starts[likely]) < width)
        if not len(clashes):
            return called
        first, second = likely[clashes], likely[clashes + 1]
        called[np.where(chances[first] < chances[second], first, second)] = False
