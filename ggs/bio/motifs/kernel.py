"""The site sampler as a Markov chain for the runner."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from ggs.bio.alphabet import PROTEIN, Alphabet
from ggs.bio.motifs._columns import WIDTH_LIMIT
from ggs.bio.motifs._sites import Alignment
from ggs.bio.motifs.encoded import EncodedSequences, ScoredSequences
from ggs.bio.motifs.model import ColumnPrior, Floats, MotifModel
from ggs.bio.motifs.search import search
from ggs.bio.sequences import Sequences, Source, read_sequences
from ggs.results.state import ChainState
from ggs.results.trace import Columns, Trace
from ggs.run.kernel import Kernel
from ggs.run.options import whole_number
from ggs.run.sampler import Sampler

SiteModel = Literal["oops", "zoops", "anr"]

MAX_LETTERS = 100_000_000
MAX_ALPHABET = 30


def load(
    source: Source, alphabet: Alphabet | str | None, mask: bool
) -> tuple[Sequences, EncodedSequences]:
    """Read sequences and lay them out for the scan."""
    read = read_sequences(source, alphabet, mask_lowercase=mask, max_letters=MAX_LETTERS)
    if read.alphabet.size > MAX_ALPHABET:
        raise ValueError(f"an alphabet for motifs has at most {MAX_ALPHABET} letters")
    return read, EncodedSequences.of(
        read.codes, read.offsets[:-1], read.offsets[1:], read.alphabet.size
    )


def check_rules(alphabet: Alphabet, model: str, both_strands: bool | None) -> bool:
    """Check the rules for sites, and return whether both strands are searched."""
    if model not in ("oops", "zoops", "anr"):
        raise ValueError(f"model must be 'oops', 'zoops' or 'anr', not {model!r}")
    if both_strands is None:
        return alphabet.name == "DNA"
    return bool(both_strands) and alphabet.is_nucleic


def check_widths(width: int | tuple[int, int]) -> tuple[int, int]:
    """The least and the greatest width, from one width or a pair."""
    pair = tuple(width) if isinstance(width, (tuple, list)) else (width, width)
    if len(pair) != 2:
        raise ValueError(f"width must be a number or a pair (least, greatest), not {width!r}")
    least = whole_number("width", pair[0], 2, WIDTH_LIMIT)
    return least, whole_number("the greatest width", pair[1], least, WIDTH_LIMIT)


def column_prior(encoded: ScoredSequences, alphabet: Alphabet, both_strands: bool) -> ColumnPrior:
    frequencies = encoded.background.frequencies
    if both_strands:
        frequencies = (frequencies + frequencies[::-1]) / 2
    return ColumnPrior.of(frequencies, alphabet == PROTEIN)


@dataclass(kw_only=True)
class SiteState(ChainState):
    """One chain's sites, and what it has seen since its warm-up."""

    sites: NDArray[np.int32]  # by unit: twice the start, plus 1 on the reverse strand; or -1
    counts: NDArray[np.int32]  # (width, letters), in those sites
    #: (strand, position): the sum over sweeps of each window's conditional probability.
    tally: NDArray[np.float32] | None = None
    sweeps: int = 0  # that the tally holds


@dataclass(frozen=True)
class SiteLayout:
    """What a run's chains share: where each sequence lies along their positions."""

    bounds: NDArray[np.int32]


class SiteTrace(Trace):
    """The draws of a `SiteSampler`.

    Attributes
    ----------
    draws : ndarray
        (chain, draw, sequence): where each sequence's site starts, or -1 if it has none. Under
        ``anr`` it is empty.
    statistics : dict of ndarray
        ``width``, and ``sites``, their number.
    """

    state_type = SiteState
    tuning_type = SiteLayout

    def _coordinates(self) -> Columns:
        return {}  # most sites rarely move, and are judged together through the log density

    @property
    def tally(self) -> NDArray[np.float32]:
        """(strand, position): `probabilities` with the sequences laid end to end."""
        total: NDArray[np.float32] = np.zeros_like(self.states[0].tally)
        for state in self.states:
            total += state.tally
        total /= sum(state.sweeps for state in self.states)
        return total

    @property
    def probabilities(self) -> list[NDArray[np.float32]]:
        """For each sequence, (strand, position): the probability that a site starts there."""
        tally, bounds = self.tally, self.tuning.bounds
        return [tally[:, a : b - 1] for a, b in pairwise(bounds)]

    @property
    def counts(self) -> Floats:
        """(width, letters): the counts at the last draw of the chain with the highest density."""
        counts: Floats = self.states[int(self.log_density.mean(1).argmax())].counts * 1.0
        return counts


class SiteKernel(Kernel[SiteState, SiteLayout]):
    """Sweeps of one `MotifModel`. A start is a matrix and the share of units with a site."""

    compiled = True
    in_place = True
    may_stand_still = True
    draws_per_ess = 100
    state_type = SiteState
    tuning_type = SiteLayout
    trace_type = SiteTrace

    def __init__(
        self, model: MotifModel, moves: bool = False, records_starts: bool = False
    ) -> None:
        self.model, self.moves, self.records_starts = model, moves, records_starts

    def start(self, x0: Any, rng: np.random.Generator) -> SiteState:
        chain = Alignment(self.model)
        chain.align(x0[0], False, x0[1], rng)
        return SiteState(sites=chain.sites, counts=chain.matrix)

    def first_tuning(self, states: list[SiteState]) -> SiteLayout:
        return SiteLayout(self.model.encoded.bounds)

    def freeze(self, states: list[SiteState], tuning: SiteLayout) -> SiteLayout:
        shape = (1 + self.model.both_strands, len(self.model.encoded.codes))
        for state in states:
            state.tally = np.zeros(shape, np.float32)
        return tuning

    def advance(
        self, state: SiteState, tuning: SiteLayout, rng: np.random.Generator, draws: int, thin: int
    ) -> Columns:
        chain, bounds = Alignment(self.model), tuning.bounds
        chain.set(state.sites, len(state.counts), False)
        density, width, count = np.empty(draws), np.empty(draws, int), np.empty(draws, int)
        sites = np.empty((draws, self.model.units * self.records_starts), np.int32)
        for draw in range(draws):
            chain.advance(rng, thin, self.moves, state.tally)
            density[draw], width[draw], count[draw] = chain.log_density(), chain.width, chain.count
            if self.records_starts:
                sites[draw] = chain.sites
        state.sites, state.counts = chain.sites, chain.matrix
        if state.tally is not None:
            state.sweeps += draws * thin
        starts = np.where(sites < 0, -1, (sites >> 1) - bounds[: sites.shape[1]])
        return {"draws": starts, "log_density": density, "width": width, "sites": count}

    def settings(self) -> dict[str, Any]:
        model = self.model
        rules = [model.both_strands, model.required, model.piece, self.moves]
        return {
            "sequences": [model.encoded.codes, model.encoded.silent],
            "model": [*rules, model.min_width, model.max_width],
        }


class SiteSampler(SiteKernel, Sampler[SiteState, SiteLayout]):
    """The leave-one-out Gibbs sampler of Lawrence et al. (1993) for the sites of one motif.

    A step redraws each sequence's site from the weight matrix of all the others, then proposes a
    phase shift or a change of width. `run` returns a `SiteTrace`. Its ``x0`` is a start for each
    sequence (-1 for none) or "random"; by default each chain takes the best of many short runs.

    Parameters
    ----------
    sequences
        A path, strings, a mapping from names to sequences, or Biopython records.
    width
        The motif's width, or the least and the greatest, which are equally likely beforehand.
    model
        One site a sequence (``oops``), zero or one (``zoops``), or any number (``anr``).
    both_strands
        By default true for DNA.
    shifts
        Whether to make phase shifts. They are always made if the width is free.
    alphabet
        "dna", "rna" or "protein". By default it is detected.
    """

    def __init__(
        self,
        sequences: Source,
        width: int | tuple[int, int],
        *,
        model: SiteModel = "oops",
        both_strands: bool | None = None,
        shifts: bool = True,
        alphabet: Alphabet | str | None = None,
    ) -> None:
        least, most = check_widths(width)
        read, text = load(sequences, alphabet, False)
        both = check_rules(read.alphabet, model, both_strands)
        room = text.has_room(most)
        if not room.any() or (model == "oops" and not room.all()):
            raise ValueError(
                f"{read.source}: {read.names[room.argmin()]!r} has no {most} unambiguous letters "
                f"in a row to hold a site{'; zoops allows that' if room.any() else ''}"
            )
        encoded = ScoredSequences.over(text)
        columns = column_prior(encoded, read.alphabet, both)
        piece = least if model == "anr" else 0
        rules = MotifModel(encoded, columns, both, least, most, model == "oops", piece)
        super().__init__(rules, shifts or least < most, records_starts=not piece)

    def start(self, x0: Any, rng: np.random.Generator) -> SiteState:
        model = self.model
        flat = np.tile(model.encoded.background.frequencies, (model.min_width, 1))
        if x0 is None:
            runs = search(replace(model, piece=0), rng, palindromes=False)
            flat = model.columns.mean(runs[0].counts) if runs else flat
        elif not (isinstance(x0, str) and x0 == "random"):
            chain = self._given(np.asarray(x0))
            return SiteState(sites=chain.sites, counts=chain.matrix)
        share = min(0.5, len(model.encoded) / model.units)
        return super().start((flat, share), rng)

    def _given(self, starts: NDArray[Any]) -> Alignment:
        model, encoded = self.model, self.model.encoded
        if model.piece or starts.shape != (len(encoded),) or starts.dtype.kind not in "iu":
            raise ValueError(
                "x0 must be 'random' or, except under anr, a whole number for each of the "
                f"{len(encoded)} sequences"
            )
        places = encoded.bounds[:-1] + starts.astype(np.int64).clip(0, encoded.lengths)
        windows = encoded.codes[places[:, None] + np.arange(model.min_width)]
        fits = np.where(starts < 0, not model.required, (windows < encoded.size).all(1))
        if not fits.all():
            index = int(fits.argmin())
            raise ValueError(f"no site can start at x0[{index}] = {starts[index]}")
        chain = Alignment(model)
        chain.set(np.where(starts < 0, -1, 2 * places).astype(np.int32), model.min_width, False)
        return chain
