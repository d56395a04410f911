"""Names from a database, against Tomtom where it is installed."""

import shutil
import subprocess

import numpy as np
import pytest
from known_motifs import plant, random_dna
from motif_inputs import meme_text, random_matrices

import ggs
from ggs.bio.motifs.match import Comparer

AMINO = "ACDEFGHIKLMNPQRSTVWY"


@pytest.fixture
def known(tmp_path):
    def call(name, *arguments):
        (tmp_path / name).write_text(meme_text(*arguments))
        return ggs.read_motifs(tmp_path / name)

    return call


@pytest.mark.parametrize(("strand", "first"), [("+", 0), ("+", 3), ("-", 2)])
def test_a_part_of_a_motif_is_aligned_with_it(known, strand, first):
    matrices = random_matrices(np.random.default_rng(0), 100, (12, 20))
    whole = matrices["m7"] if strand == "+" else matrices["m7"][::-1, ::-1]
    (query,) = known("query", {"q": np.vstack([[[0.25] * 4], whole[first : first + 9]])})
    targets = known("targets", matrices)
    best = Comparer(targets, targets.frequencies, True).matches(query)[0]
    assert (best.id, best.strand, best.offset, best.label) == ("m7", strand, 1 - first, "m7")
    assert best.pwm == pytest.approx(whole, abs=1e-5)


def test_unrelated_motifs_match_as_often_as_their_pvalues_say(known):
    rng = np.random.default_rng(0)
    targets = known("targets", random_matrices(rng, 300))
    comparer = Comparer(targets, targets.frequencies, True)
    queries = known("queries", random_matrices(rng, 40))
    count = sum(len(comparer.ranked(query, 300, 0.02)) for query in queries)
    expected = 40 * 300 * 0.02  # the steps of whole-number scores make the test a little cautious
    assert 0.6 * expected < count < expected + 4 * expected**0.5


@pytest.mark.skipif(not shutil.which("tomtom"), reason="Tomtom is not installed")
@pytest.mark.parametrize(("letters", "both"), [("ACGT", True), ("ACGT", False), (AMINO, False)])
def test_the_matches_are_those_of_tomtom(known, letters, both):
    rng = np.random.default_rng(0)
    matrices = random_matrices(rng, 60, (4, 25), len(letters))
    blurred = {f"q{n}": (matrices[f"m{n}"][1:] + 0.5 / len(letters)) / 1.5 for n in range(4)}
    queries = known("queries", blurred, letters, rng.dirichlet([20] * len(letters)))
    targets = known("targets", matrices, letters)
    words = ["tomtom", "-text", "-evalue", "-thresh", "100", *["-norc"] * (not both)]
    done = subprocess.run([*words, queries.source, targets.source], capture_output=True, text=True)
    rows = [line.split("\t") for line in done.stdout.splitlines() if line.startswith("q")]
    theirs = {(row[0], row[1]): row for row in rows}
    comparer = Comparer(targets, queries.frequencies, both)
    for query in queries:
        matches = comparer.ranked(query, 60, 1)
        for match in matches:
            assert match.evalue == pytest.approx(float(theirs[query.id, match.id][4]), rel=0.01)
        row = theirs[query.id, matches[0].id]
        assert (-matches[0].offset, matches[0].strand) == (int(row[2]), row[9])


def test_a_small_database_names_nothing_by_default(known):
    rng = np.random.default_rng(0)
    sequences = plant(rng, random_dna(rng, 30, 60), "TGACCGTAAC")[0]
    targets = known("targets", {"other": np.eye(4)[[0, 0, 0, 0, 3, 3, 3, 3]]})
    assert ggs.find_motifs(sequences, database=targets, n_motifs=1, rng=0)[0].matches == []
    with pytest.raises(ValueError, match="has protein motifs, but the input is DNA"):
        ggs.find_motifs(sequences, database=known("p", random_matrices(rng, 1, size=20), AMINO))


@pytest.mark.parametrize("factor", ["CTCF", "REST", "MAFK"])
def test_real_peaks_are_named_by_jaspar(data, factor):
    pytest.importorskip("pyjaspar")
    path = data / f"motifs/peaks-500/{factor}.fa.gz"
    (motif,) = ggs.find_motifs(path, database="jaspar", n_motifs=1, rng=0)
    assert motif.matches[0].name.upper().startswith(factor[:3])  # paralogues share a motif
