"""E-values: from searches of shuffled sequences, and from the user's control sequences."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ggs.bio.motifs._sites import Alignment
from ggs.bio.motifs.encoded import EncodedSequences, ScoredSequences
from ggs.bio.motifs.model import Floats, MotifModel

#: The scale, in nats, of a Gumbel law whose upper tail covers that of the best scores on
#: sequences with no motif.
SCALE = 2.2


def log_evalue(score: float, controls: Sequence[float], letters: int, searched: int) -> float:
    """The log of the number of motifs expected to score as high in sequences that have none.

    Parameters
    ----------
    score
        A lower bound on the log Bayes factor of the motif against the background.
    controls
        The best scores in shuffled copies of the sequences that were searched.
    letters, searched
        How many letters lie behind ``score``, and behind a control's.
    """
    # Real sequences differ from their shuffles in more than motifs, and the more letters there
    # are, the more that shows. So controls lower the bar only for small inputs.
    floor = min(0, -16 + 4.6 * np.log(max(1, letters / 6000)))
    scores = np.maximum(controls, max(floor, np.median(controls) - 1.5 * SCALE))
    mode, growth = scores.mean() - np.euler_gamma * SCALE, max(1, letters / searched)
    # A score near or above 0 on shuffles is a flaw of the background, which grows with the data.
    flaw = max(0.0, max(controls) + 2 * SCALE) * growth
    # The last term allows for the error of a mode that was estimated from few controls.
    fitted = (max(mode, mode * growth) - score) / SCALE + 1 / len(scores)
    # If the background is right, a Bayes factor exceeds t with probability at most 1 / t.
    return float(min(fitted, flaw - score))


def log_enrichment(
    model: MotifModel, control: EncodedSequences, pwm: Floats, rng: np.random.Generator
) -> float:
    """The log p-value of a motif having no more sites a letter in the input than in ``control``.

    Every site is judged by a matrix made without it, so that the input has no advantage.
    """
    from scipy.special import betaln, logsumexp

    encoded, width = model.encoded, len(pwm)
    bounds = np.concatenate(
        [encoded.bounds, control.bounds[1:] + len(encoded.codes)], dtype=np.int32
    )
    codes = np.concatenate([encoded.codes, control.codes])
    silent = (np.arange(len(codes)) >= len(encoded.codes)).view(np.uint8)
    both = replace(
        ScoredSequences.over(EncodedSequences(codes, bounds, encoded.size), encoded.background),
        silent=silent,
    )
    chain = Alignment(replace(model, encoded=both, piece=width, required=False))
    chain.align(pwm, False, min(0.1, width * len(encoded) / len(encoded.codes)), rng)
    tally, sweeps = np.zeros((1 + model.both_strands, len(codes)), np.float32), 4
    chain.advance(rng, sweeps, False, tally)
    hits = tally.sum(0) > 0.25 * sweeps
    clean = (both.cost[width:] - both.cost[:-width]).view(np.int32) >= 0
    share = clean[: len(encoded.codes)].sum() / (clean.sum() + 1e-9)
    ours, total = int(hits[: len(encoded.codes)].sum()), int(hits.sum())
    k = np.arange(ours, total + 1)
    ways = -np.log(total + 1) - betaln(k + 1, total - k + 1)
    return float(logsumexp(ways + k * np.log(share + 1e-300) + (total - k) * np.log1p(-share)))
