"""Stored runs of the site sampler open whole, and continue."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from known_motifs import plant, random_dna

import ggs


@pytest.fixture(params=["format-1", "format-2"])
def stored(request, tmp_path):
    return lambda name: shutil.copy(
        Path(__file__).parent / request.param / "motifs" / name, tmp_path
    )


def run(**options):
    sampler = ggs.SiteSampler(["GATTACAG", "CGATNTTCA", "TAATC"], (2, 4), model="zoops")
    return sampler.run("random", chains=2, rng=0, **options)


def test_kept_draws_open_whole(stored):
    trace, fresh = ggs.load(stored("sites.ggs")), run(draws=20, warmup=20)
    np.testing.assert_array_equal(trace.draws, fresh.draws)
    np.testing.assert_array_equal(trace.counts, fresh.counts)
    for ours, theirs in zip(trace.probabilities, fresh.probabilities, strict=True):
        np.testing.assert_array_equal(ours, theirs)


@pytest.mark.parametrize(("name", "warmup"), [("sites.ggs", 20), ("sites-warming.ggs", 200)])
def test_a_run_continues_as_if_it_had_not_stopped(stored, name, warmup):
    resumed = run(draws=60, warmup=warmup, checkpoint=stored(name))
    fresh = run(draws=60, warmup=warmup)
    np.testing.assert_array_equal(resumed.draws, fresh.draws)
    np.testing.assert_array_equal(resumed.tally, fresh.tally)


def test_the_checkpoint_of_a_search(stored):
    path, rng = stored("motifs.ggs"), np.random.default_rng(0)
    assert [one.sum().round() for one in ggs.load(path).probabilities] == [1] * 12
    sequences = plant(rng, random_dna(rng, 12, 30), "TGACCGTAAC")[0]
    (motif,) = ggs.find_motifs(sequences, n_motifs=1, chains=1, draws=10, checkpoint=path)
    assert motif.consensus in ("TGACCGTAAC", "GTTACGGTCA")
