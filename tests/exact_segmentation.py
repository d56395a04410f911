"""Exact posteriors over change-points, which share no code with the sampler."""

import itertools
from functools import partial

import numpy as np
from scipy.special import betaln, gammaln, logsumexp


def coded(text, classes):
    """The class of each letter, given strings such as ``["AT", "GC"]``."""
    return np.array([next(i for i, one in enumerate(classes) if c in one) for c in text], int)


def enumerated(codes, size, rate, alpha=1.0, min_length=1):
    """Sum over every segmentation. ``rate`` is a number or the pair of a Beta prior.

    Returns each position's probability, the count's distribution and the mean composition.
    """
    n, letters = len(codes), np.eye(size)[codes]
    subsets = np.array([(0, *bits) for bits in itertools.product([0, 1], repeat=n - 1)])
    segment, k = subsets.cumsum(axis=1), subsets.sum(axis=1)
    member = segment[:, :, None] == np.arange(n)
    counts = np.einsum("xis,il->xsl", member, letters) + alpha
    weights = (gammaln(counts) - gammaln(alpha)).sum(axis=(1, 2))
    weights -= (gammaln(counts.sum(axis=2)) - gammaln(size * alpha)).sum(axis=1)
    if isinstance(rate, tuple):
        weights += betaln(rate[0] + k, rate[1] + n - 1 - k)
    else:
        weights += k * np.log(rate / (1 - rate))
    lengths = member.sum(axis=1)
    weights[((lengths > 0) & (lengths < min(min_length, n))).any(axis=1)] = -np.inf
    weights = np.exp(weights - logsumexp(weights))
    shares = counts / counts.sum(axis=2, keepdims=True)
    composition = np.einsum("x,xis,xsl->il", weights, member, shares)
    return weights @ subsets, np.bincount(k, weights, n), composition


def _forward(codes, size, log_odds, alpha):
    """[t]: the log probability of the first t letters, with a segment ending there."""
    n = len(codes)
    forward, weights = np.zeros(n + 1), np.zeros(n)
    before = np.vstack([np.zeros(size), np.eye(size)[codes].cumsum(axis=0)]).T.copy()
    lengths = 1 / (np.arange(n)[::-1] + size * alpha)
    for t, code in enumerate(codes):
        weights[t] = np.exp(log_odds) if t else 1
        live = weights[: t + 1]
        live *= before[code, t] + alpha - before[code, : t + 1]
        live *= lengths[n - 1 - t :]
        total = live.sum()
        live *= 1 / total
        forward[t + 1] = forward[t] + np.log(total)
        if t % 64 == 0:
            live[live < 1e-150] = 0  # subnormal numbers are slow
    return forward


def _forward_in_logs(codes, size, log_odds, alpha, min_length):
    """The same for a least length, under which weights differ by more than a double can hold."""
    n = len(codes)
    before = np.vstack(
        [np.zeros(size, int), np.eye(size, dtype=int)[codes].cumsum(axis=0)]
    ).T.copy()
    of_count = gammaln(np.arange(n + 1) + alpha) - gammaln(alpha)
    of_length = gammaln(np.arange(n + 1) + size * alpha) - gammaln(size * alpha)
    forward = np.r_[-log_odds, np.full(n, -np.inf)]
    for t in [*range(min_length, n - min_length + 1), n]:
        starts = t - min_length + 1
        terms = forward[:starts] - of_length[t : min_length - 1 : -1]
        for counts in before:
            terms += of_count[counts[t] - counts[:starts]]
        top = terms.max()
        forward[t] = log_odds + top + np.log(np.exp(terms[terms > top - 40] - top).sum())
    return forward


def log_evidence(codes, size, rate, alpha=1.0, min_length=1):
    """The log probability of the letters, jointly with no segment's being too short."""
    last = _forward_in_logs(codes, size, np.log(rate / (1 - rate)), alpha, min_length)[-1]
    return last + (len(codes) - 1) * np.log1p(-rate)


def recursion(codes, size, rate, alpha=1.0, min_length=1):
    """Each position's probability at a fixed rate, by the quadratic forward-backward recursion."""
    log_odds = np.log(rate / (1 - rate))
    run = partial(_forward_in_logs, min_length=min_length) if min_length > 1 else _forward
    forward = run(codes, size, log_odds, alpha)
    backward = run(codes[::-1], size, log_odds, alpha)[::-1]
    return np.r_[0, np.exp(forward + backward + log_odds - forward[-1])[1:-1]]


def windows(probability, width=100):
    """The mass of every run of ``width`` positions."""
    total = np.r_[0, np.cumsum(probability)]
    return total[width:] - total[:-width]
