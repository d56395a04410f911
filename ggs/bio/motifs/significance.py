"""A motif's E-value without a control: from shuffled copies of the sequences."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np

from ggs.bio.motifs._sites import Alignment
from ggs.bio.motifs.model import MotifModel
from ggs.bio.motifs.search import CHANCE, Run

#: The scale, in nats, of a Gumbel law whose upper tail covers that of the best scores on
#: sequences with no motif.
SCALE = 2.2
_OUTLIER = 1.5 * SCALE  # a control further below the median is a search that failed
# Real sequences differ from their shuffles in more than motifs, and the more letters there are,
# the more that shows. So a control's score counts as at least this, up to so many letters, and
# the floor rises by so much for each e-fold more.
_FLOOR, _FLOOR_LETTERS, _FLOOR_SLOPE = CHANCE, 6000, 4.6


def log_evalue(score: float, controls: Sequence[float], letters: int) -> float:
    """The log of the number of motifs expected to score as high in sequences that have none.

    Parameters
    ----------
    score
        A lower bound on the log Bayes factor of the motif against the background.
    controls
        The best scores in shuffled copies of the sequences.
    letters
        How many the sequences have.
    """
    floor = min(0, _FLOOR + _FLOOR_SLOPE * np.log(max(1, letters / _FLOOR_LETTERS)))
    scores = np.maximum(controls, max(floor, np.median(controls) - _OUTLIER))
    mode = scores.mean() - np.euler_gamma * SCALE
    # The last term allows for the error of a mode that was estimated from few controls.
    return float((mode - score) / SCALE + 1 / len(scores))


def gain_in_shuffles(run: Run, shuffles: Iterable[MotifModel], growth: float) -> float:
    """How much of a motif's score it owes to a flaw of the background, such as varied composition.

    Under a right background a sequence's odds of a site average 1. This is what the motif gains
    from the odds that it has in ``shuffles`` of the sequences, or of a sample that is ``growth``
    times smaller.
    """
    sites = run.sites[run.sites >= 0]
    forward = (np.count_nonzero(sites & 1 == 0) + 1) / (len(sites) + 2)
    logs = [
        Alignment(model).match(model.columns.mean(run.counts), forward)[2] for model in shuffles
    ]
    odds = np.logaddexp.reduce(logs) - np.log(len(logs))
    odds = odds[odds > -np.inf]
    share = len(sites) / max(growth * len(odds), len(sites) + 1)
    flaw = growth * np.logaddexp(np.log1p(-share), np.log(share) + odds).sum()
    return float(max(flaw, 0))
