import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from spectra import (
    count_kmers,
    dump,
    mutate,
    random_dna,
    read_pair,
    reverse_complement,
    with_repeats,
)

import ggs
from ggs import datasets
from ggs.bio.alphabet import DNA

FORMS = ["counted", "canonical", "bare", "canonical bare"]
RNG = np.random.default_rng(0)
R, NOVEL = random_dna(RNG, 3000), random_dna(RNG, 500)
T = mutate(RNG, R, 0.02)
PAIRS = {
    "small gaps": (R, mutate(RNG, T, 0, 0.005)),
    "gaps that cancel": (R, T[:1000] + NOVEL[:5] + T[1000:1100] + T[1105:]),
    "long gaps": (R, T[:700] + NOVEL + T[700:1500] + T[2200:]),
    "ragged ends": (R, NOVEL[:200] + T[:2500]),
    "inside the reference": (R, T[1000:1800]),
    "beyond the reference": (R[400:2600], T),
    "N": ("N" * 30 + R[30:900] + "N" * 200 + R[1100:2000] + "NNRYN" + R[2100:], T),
    "duplication": (R, T[:1500] + T[1300:]),
    "translocation": (R, T[:500] + T[2000:2400] + T[500:2000] + T[2400:]),
    "another origin": (R, T[1000:] + T[:1000]),
    "closed": (R + R[:20], T + T[:20]),
    "distant": (R, mutate(RNG, R, 0.2, 0.002)),
}


def wrong_in(result, target):
    return np.flatnonzero(DNA.encode(result.sequence) != DNA.encode(target))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("name", PAIRS)
def test_recovers_targets_of_every_shape(name, form):
    reference, target = PAIRS[name]
    result = ggs.resequence(reference, dump(target, 21, form), rng=0, draws=20)
    if form == "canonical bare":
        # Reads give such lists too, so what they lack is unknown, and their ends prove nothing.
        assert result.sequence.strip("N") == (T if name == "another origin" else target)
        return
    assert result.sequence == target
    if (name, form) == ("duplication", "bare"):  # a third copy would add no k-mer
        assert set(range(1300, 1700)) <= set(result.uncertain) <= set(range(1290, 1710))
    else:
        assert result.confidence.min() > 0.99


@pytest.mark.parametrize("k", [8, 11, 32])
@pytest.mark.parametrize("form", ["counted", "bare"])
def test_a_reverse_strand_reference_keeps_the_spectrums_strand(k, form):
    result = ggs.resequence(reverse_complement(R), dump(T, k, form), rng=0, draws=20)
    assert (result.sequence, result.strand) == (T, "-")


def test_rna_stays_rna():
    rna = T.replace("T", "U")
    assert ggs.resequence(R.replace("T", "U"), ggs.spectrum(rna, 12), rng=0).sequence == rna


@settings(max_examples=80)
@given(
    st.sampled_from(["AT", "ACG", "ACGT"]).flatmap(lambda s: st.text(s, min_size=6, max_size=60)),
    st.text("ACGTN", max_size=60),
    st.integers(2, 6),
    st.booleans(),
    st.booleans(),
)
def test_the_result_always_has_the_spectrum(target, reference, k, canonical, counted):
    kmers = ggs.spectrum(target, k, canonical=canonical)
    counted |= canonical
    given = kmers if counted else ggs.Spectrum(k, kmers.words, kmers.counts * 0 + 1, False, False)
    result = ggs.resequence("A" + reference, given, rng=0, draws=4, chains=2)
    closed = result.sequence * k
    found = count_kmers(closed[: len(result.sequence) + (k - 1) * result.circular], k, canonical)
    assert found == dict(kmers) if counted else set(found) == set(kmers)
    assert result.confidence.shape == (len(result.sequence),)


@pytest.mark.parametrize("form", ["counted", "canonical"])
def test_confidence_is_calibrated_in_repeats(form):
    stated, right = [], []
    for seed in range(5):
        rng = np.random.default_rng(seed)
        reference = with_repeats(rng, 4000, 8, size=200)
        target = mutate(rng, reference, 0.03)
        result = ggs.resequence(reference, dump(target, 15, form), draws=100, rng=0)
        stated.append(result.confidence)
        right.append(DNA.encode(result.sequence) == DNA.encode(target))
    stated, right = np.concatenate(stated), np.concatenate(right)
    doubtful = stated < 0.95
    assert (~right).sum() > 50
    assert (~right & doubtful).sum() > 0.9 * (~right).sum()
    # Errors come at least in pairs, which doubles their variance.
    spread = np.sqrt(2 * np.sum(stated * (1 - stated)))
    assert abs(right.sum() - stated.sum()) < 4 * spread


@pytest.mark.parametrize("form", FORMS)
def test_runs_that_could_trade_letters_are_uncertain(form):
    other = "A" if "canonical" in form else "T"
    reference = R[:1000] + "G" + "T" * 30 + "G" + R[1000:2000] + "C" + other * 30 + "C" + R[2000:]
    target = T[:1000] + "G" + "T" * 27 + "G" + T[1000:2000] + "C" + other * 35 + "C" + T[2000:]
    target = target[:200] + target[203:]
    result = ggs.resequence(reference, dump(target, 21, form), rng=0)
    assert result.confidence[1005:1020].max() < 0.95
    assert result.confidence[2035:2050].max() < 0.95
    assert len(result.uncertain) < 90


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("origin", [0, 1000])
def test_a_circle_begins_where_the_reference_does(form, origin):
    kmers = dump(T[origin:] + T[: origin + 20], 21, form)
    result = ggs.resequence(R, kmers, rng=0, draws=20)
    assert (result.sequence, result.circular) == (T, True)
    assert not len(result.uncertain)
    assert all(len(one.ref) == len(one.alt) for one in result.variants)


@pytest.mark.parametrize("seed", range(3))
def test_a_loop_that_either_insertion_could_hold_is_uncertain(seed):
    word, loop = NOVEL[:20], NOVEL[20:120]
    one = NOVEL[120:180] + word + loop + word + NOVEL[180:240]
    other = NOVEL[240:300] + word + NOVEL[300:360]
    target = T[:1000] + one + T[1000:2000] + other + T[2000:]
    # One chain, so that no disagreement between starts can show the doubt by luck.
    result = ggs.resequence(R, dump(target, 21), rng=seed, chains=1, draws=20)
    at = result.sequence.index(loop)
    assert result.confidence[at : at + 100].max() <= 0.5
    for sure in (T[:1000], NOVEL[120:180], T[1010:1990], NOVEL[240:300], T[2010:]):
        at = result.sequence.index(sure)
        assert result.confidence[at : at + len(sure)].min() > 0.99


def test_an_inversion_at_small_k_is_left_open_and_shifts_nothing():
    target = T[:1000] + reverse_complement(T[1000:1800]) + T[1800:]
    result = ggs.resequence(R, ggs.spectrum(target, 8), rng=0, draws=20)
    assert len(result.uncertain) < 900
    assert result.confidence[wrong_in(result, target)].max() < 0.95


def test_an_inversion_that_could_be_undone_leaves_its_gaps_uncertain():
    word = NOVEL[:20]
    inverted = reverse_complement(T[1000:2000])
    inverted = word + inverted[:800] + reverse_complement(word) + inverted[800:]
    target = T[:1000] + inverted + T[2000:]
    result = ggs.resequence(R, dump(target, 21, "canonical"), rng=0, draws=20)
    assert result.sequence != target  # nearer to the reference, with the same k-mers
    gaps = [one for one in result.variants if abs(len(one.ref) - len(one.alt)) > 100]
    assert [one.confidence for one in gaps] == [0.5, 0.5]


@pytest.mark.parametrize(("a", "b"), [(940, 1830), (960, 1826)])
def test_a_block_that_could_lie_either_way_between_its_junctions_is_uncertain(a, b):
    word = NOVEL[:11]
    reference = R[:1000] + word + R[1000:1800] + reverse_complement(word) + R[1800:]
    target = reference[:a] + reverse_complement(reference[a:b]) + reference[b:]
    result = ggs.resequence(reference, dump(target, 12, "canonical"), rng=0, draws=20)
    assert result.confidence[1000:1800].max() < 0.95
    assert len(result.uncertain) < 1000


@pytest.mark.parametrize("form", ["counted", "bare"])
@pytest.mark.parametrize("seed", range(3))
def test_no_sure_block_of_a_translocation_among_repeats_is_misplaced(seed, form):
    rng = np.random.default_rng(seed)
    reference = with_repeats(rng, 2000, 4, size=150)
    changed = mutate(rng, reference, 0.05)
    a, b, c = 430, 930, 1200  # the first two lie in or near copies of the repeat
    target = changed[:a] + changed[b:c] + changed[a:b] + changed[c:]
    result = ggs.resequence(reference, dump(target, 10, form), rng=0, draws=10, chains=2)
    for start in range(0, len(result.sequence) - 100, 50):
        if result.confidence[start : start + 100].min() > 0.95:
            home = target.find(result.sequence[start + 40 : start + 60], max(start - 30, 0))
            assert abs(home - start - 40) < 70


@pytest.mark.parametrize("size", [300, 3000])
def test_an_insertion_that_either_copy_of_a_repeat_could_hold_is_uncertain(size):
    insertion, element = random_dna(np.random.default_rng(1), size), NOVEL[:100]
    reference = R[:1000] + element + R[1000:2000] + element + R[2000:]
    target = reference[:1050] + insertion + reference[1050:]
    result = ggs.resequence(reference, dump(target, 21), rng=0, chains=1, draws=20)
    at = result.sequence.index(insertion)
    assert result.confidence[at : at + size].max() < 0.95
    assert len(result.uncertain) < size + 200


def test_counts_may_come_first():
    rows = [f"{count:7} {kmer}" for kmer, count in dump(T, 6).items()]
    assert dict(ggs.read_spectrum(rows)) == dump(T, 6)


def test_chains_that_disagree_are_never_confident():
    genes = datasets.brca1()
    kmers = ggs.spectrum(genes["chimpanzee"], 9)
    options = {"start": "random", "rng": 0, "warmup": 0}
    result = ggs.resequence(genes["human"], kmers, draws=8, **options)
    wrong = wrong_in(result, genes["chimpanzee"])
    assert len(wrong) > 500
    assert np.mean(result.confidence[wrong] < 0.95) > 0.95
    with pytest.raises(ggs.ConvergenceError, match="R-hat"):
        ggs.resequence(genes["human"], kmers, max_draws=8, **options)


def test_the_papers_chain_climbs_as_in_figure_4():
    genes = datasets.brca1()
    result = ggs.resequence(
        genes["human"], ggs.spectrum(genes["chimpanzee"], 11), start="random", rng=0
    )
    assert result.sequence == genes["chimpanzee"]
    assert not len(result.uncertain)
    climbs = np.array([line.get_ydata() for line in result.plot().axes[0].lines])
    assert climbs[:, 0].mean() < climbs[:, -1].min() - 500
    assert np.ptp(climbs[:, -1]) < 1e-6


@pytest.mark.parametrize(
    ("reference", "kmers", "options", "message"),
    [
        (R, {kmer: n for kmer, n in dump(T, 8).items() if n > 1}, {}, "-ci1"),
        (NOVEL, dump(T, 21), {}, "unrelated"),
        (R[::-1], dump(T, 9), {}, "unrelated"),
        (R[::-1], dump(T, 12, "canonical bare"), {}, "unrelated"),
        ("NNNN", dump(T, 21), {}, "no letter but N"),
        ("MKVLEEFPQILMKVLEEFPQIL", dump(T, 21), {}, "not DNA"),
        (R, dump(T, 21), {"start": "best"}, "start must be"),
        (R, dump(T, 21), {"alpha": 0}, "alpha must be"),
        (R, dump(T, 21), {"matrix": np.eye(4)}, "matrix must be"),
        (R, dump(T, 21), {"moves": 3}, "at most 2"),
        (R, dump(R, 2), {"start": "random"}, "too large for start='random'"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 40 else "",
)
def test_errors_say_what_is_wrong(reference, kmers, options, message):
    with pytest.raises(ValueError, match=message):
        ggs.resequence(reference, kmers, rng=0, **options)


@pytest.mark.parametrize("k", [8, 10])
def test_brca1_is_exact_for_any_seed(data, k):
    reference, target = read_pair(data, "gap-free/brca1_4009")
    kmers = ggs.spectrum(target, k)
    assert {ggs.resequence(reference, kmers, rng=seed).sequence for seed in range(10)} == {target}


@pytest.mark.parametrize(
    "name",
    [
        "jellyfish-canonical.tsv",
        "jellyfish-columns.txt",
        "jellyfish.fa",
        "kmc-canonical.tsv",
        "no-counts.txt",
    ],
)
def test_brca1_from_each_dump(data, name):
    reference, target = read_pair(data, "gap-free/brca1_4009")
    result = ggs.resequence(reference, data / "resequencing/kmer-dumps" / name, rng=0)
    assert result.sequence == target


def test_kmcs_default_dump_is_explained(data):
    reference, _ = read_pair(data, "gap-free/brca1_4009")
    with pytest.raises(ValueError, match="-ci1"):
        ggs.resequence(reference, data / "resequencing/kmer-dumps/kmc-singletons-dropped.tsv")


@pytest.mark.parametrize(
    ("name", "k"),
    [
        ("gap-free/sarscov2", 10),
        ("gap-free/mt_human_chimp", 10),
        ("gap-free/ecoli_natural", 15),
        ("gap-free/chr22_100k", 31),
        ("with-indels/sarscov2", 21),
        ("with-indels/sarscov2", 31),
        ("with-indels/chr22_33k", 31),
    ],
)
def test_real_pairs_are_exact(data, name, k):
    reference, target = read_pair(data, name)
    assert ggs.resequence(reference, ggs.spectrum(target, k), rng=0).sequence == target


def test_only_the_lengths_of_long_runs_of_t_are_left_open(data):
    reference, target = read_pair(data, "with-indels/chr22_33k")
    result = ggs.resequence(reference, ggs.spectrum(target, 21), rng=0)
    assert re.split("T{20,}", result.sequence) == re.split("T{20,}", target)
    for run in re.finditer("T{20,}", result.sequence):
        assert result.confidence[run.end() - 1] < 0.95
