"""Resequencing from noisy, uneven, incomplete and mixed k-mers."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from spectra import (
    count_reads,
    dump,
    mutate,
    random_dna,
    read_pair,
    reverse_complement,
    simulate_reads,
    write_fastq,
)

import ggs
from ggs.bio.alphabet import DNA

RNG = np.random.default_rng(0)
R, NOVEL, HOST = random_dna(RNG, 6000), random_dna(RNG, 3000), random_dna(RNG, 50_000)
T = mutate(RNG, R, 0.02)
END = 100  # bases at each end of a linear sequence, which few reads reach


def reads(text, depth=30, seed=0, **options):
    return simulate_reads(np.random.default_rng(seed), text, depth, **options)


def resequence(reference, kmers):
    return ggs.resequence(reference, kmers, rng=0, draws=20)


def assert_recovers(result, target):
    at = result.sequence.index(target[END:-END])
    assert np.mean(result.confidence[at : at + len(target) - 2 * END] > 0.95) > 0.99


def assert_honest(result, target):
    """For a target with no gaps: every sure base is right, and N has no confidence."""
    found = DNA.encode(result.sequence)
    assert len(found) == len(target)
    assert not (result.confidence[found != DNA.encode(target)] > 0.95).any()
    assert not result.confidence[found > 3].any()


SHAPES = {
    "substitutions": T,
    "small gaps": mutate(RNG, T, 0, 0.005),
    "distant": mutate(RNG, R, 0.15, 0.005),
    "very distant": mutate(RNG, R, 0.25),
    "long insertion": T[:2000] + NOVEL + T[2000:],
    "long deletion": T[:2000] + T[4500:],
    "replacement": T[:2000] + NOVEL[:700] + T[3000:],
    "overhangs": NOVEL[:400] + T + NOVEL[400:700],
    "inversion": T[:2000] + reverse_complement(T[2000:4000]) + T[4000:],
    "translocation": T[:1000] + T[4000:5000] + T[1000:4000] + T[5000:],
    "short duplication": T[:3000] + T[2960:],
}


@pytest.mark.parametrize("name", SHAPES)
def test_targets_of_every_shape(name):
    result = resequence(R, count_reads(31, reads(SHAPES[name])))
    assert SHAPES[name][END:-END] in result.sequence
    assert len(result.uncertain) < 2 * END


@pytest.mark.parametrize("k", [13, 21, 32])
@pytest.mark.parametrize("form", ["raw", "cut", "bare", "capped", "both strands"])
def test_every_form_of_dump(form, k):
    some = reads(T, 600 if form == "capped" else 40)
    counts = dict(count_reads(k, some).items())
    kmers = {
        "raw": counts,
        "cut": {kmer: n for kmer, n in counts.items() if n >= 2},
        "bare": [kmer for kmer, n in counts.items() if n >= 4],
        "capped": {kmer: min(n, 255) for kmer, n in counts.items()},
        "both strands": ggs.spectrum([DNA.decode(read) for read in some[:2000]], k),
    }[form]
    result = resequence(R, kmers)
    assert_recovers(result, T)
    assert_honest(result, T)


def test_files_of_reads_are_counted(tmp_path):
    some, paths = reads(T), [tmp_path / "a.fq", tmp_path / "b.fq"]
    write_fastq(paths[0], some[:500])
    write_fastq(paths[1], some[500:])
    assert ggs.spectrum(paths, 25, canonical=True) == count_reads(25, some)
    assert_recovers(resequence(R, paths), T)
    assert_recovers(ggs.resequence(R, list(map(str, paths)), k=17, draws=20), T)


def test_amplicons_of_very_uneven_depth_among_a_host():
    rng = np.random.default_rng(1)
    depths = rng.choice([20, 100, 3000], 19)
    depths[7] = 0
    sets = [reads(T[300 * i : 300 * i + 600], depth, i) for i, depth in enumerate(depths)]
    result = resequence(R, count_reads(31, *sets, reads(HOST, 10)))
    assert_honest(result, T)
    assert len(result.uncertain) < 2 * END


@pytest.mark.parametrize("depth", [0.5, 2, 5, 10])
def test_thin_coverage_gives_n_and_marks_errors(depth):
    some = reads(T, depth)
    result = resequence(R, count_reads(21, some))
    wrong = DNA.encode(result.sequence) != DNA.encode(T)
    assert (
        np.sum(result.confidence[wrong] > 0.95) <= 1
    )  # a lone read may restore the reference's base
    assert np.mean(result.confidence > 0.95) > 0.75 * (1 - np.exp(-depth))


@pytest.mark.parametrize("bare", [False, True])
def test_a_stretch_without_reads_is_n_in_every_file(bare):
    kmers = count_reads(31, reads(T[:2000], 50), reads(T[2500:], 50))
    result = resequence(R, [w for w, n in kmers.items() if n > 2] if bare else kmers)
    assert_honest(result, T)
    ((begin, end),) = [run for run in result.missing if END < run[0] < len(T) - END]
    assert 2000 - END < begin <= 2000
    assert 2500 <= end < 2500 + END
    assert not any("N" in one.alt for one in result.variants)
    assert f"seq1\t{begin}\t{end}\t0\n" in result.confidence_lines()
    record = f"seq1\t{begin + 1}\t.\t{R[begin:end]}\t{'N' * (end - begin)}\t0\tNoCoverage\tPP=0\n"
    assert record in result.vcf_lines()


def test_an_adapter_is_not_called_as_variants():
    result = resequence(R, count_reads(31, reads(T[:2000] + NOVEL[:60], 100), reads(T[2500:])))
    assert_honest(result, T)


def test_another_copy_of_a_repeat_does_not_fill_a_stretch_without_reads():
    reference = R[:1000] + NOVEL[:500] + R[1000:4000] + NOVEL[:500] + R[4000:]
    kmers = count_reads(31, reads(reference[:4200]), reads(reference[5300:]))
    assert set(resequence(reference, kmers).sequence[4200:5300]) == {"N"}


@pytest.mark.parametrize("canonical", [False, True])
@pytest.mark.parametrize("fault", ["one missing", "one extra", "one miscounted", "an N"])
def test_a_perfect_spectrum_with_one_fault(fault, canonical):
    target = T[:3000] + "N" + T[3001:] if fault == "an N" else T
    counts = dict(ggs.spectrum(target, 21, canonical=canonical).items())
    first = next(iter(counts))
    counts |= {"one missing": {first: 0}, "one extra": {"A" * 21: 1}}.get(fault, {})
    counts[first] += fault == "one miscounted"
    result = resequence(R, counts)
    assert result.sequence == target
    assert result.uncertain.tolist() == [3000] * (fault == "an N")


@pytest.mark.parametrize(
    ("share", "sure"), [(0.1, R), (0.5, None), (0.9, T)], ids=["10", "50", "90"]
)
def test_a_mixed_sample_gives_its_commoner_base_or_doubt(share, sure):
    result = resequence(R, count_reads(31, reads(T, 100 * share), reads(R, 100 - 100 * share, 1)))
    if sure:
        assert_recovers(result, sure)
    else:
        sites = np.flatnonzero(DNA.encode(R) != DNA.encode(T))
        assert np.mean(result.confidence[sites] < 0.95) > 0.6


def test_close_variants_of_a_mixed_sample_are_all_in_doubt():
    sites = [3000, 3001, 3020, 3045, 3060]
    other = DNA.encode(R).copy()
    other[sites] ^= 1
    some = reads(R, 30, circular=True), reads(DNA.decode(other), 30, circular=True)  # read alike
    assert set(sites) <= set(resequence(R, count_reads(31, *some)).uncertain.tolist())


@pytest.mark.parametrize("gap", ["deletion", "insertion"])
@pytest.mark.parametrize("copies", [1, 10])
def test_a_gap_in_a_run_is_sure_only_if_several_reads_have_it(gap, copies):
    reference = R[:3000] + "CAAAAAAC" + R[3000:]
    read = R[2850:3000] + "C" + "A" * (5 if gap == "deletion" else 7) + "C" + R[3000:3150]
    some = reads(R[:2950]), reads(R[3050:]), DNA.encode(read)[None].repeat(copies, axis=0)
    (variant,) = resequence(reference, count_reads(31, *some)).variants
    assert variant.position == 3000
    assert (variant.confidence > 0.95) == (copies > 1)


@pytest.mark.parametrize("depth", [8, 60])
@pytest.mark.parametrize("divergence", [0.03, 0.1])
def test_strains_that_the_sample_lacks_are_n(divergence, depth):
    rng = np.random.default_rng(2)
    strains = {"a": mutate(rng, R, divergence), "b": R, "c": mutate(rng, R, divergence)}
    results = resequence(strains, count_reads(31, reads(T, depth)))
    assert set(results["a"].sequence + results["c"].sequence) == {"N"}
    assert_honest(results["b"], T)
    assert np.mean(results["b"].confidence > 0.95) > 0.9


def test_two_strains_that_the_sample_has_are_both_recovered():
    other = mutate(np.random.default_rng(2), R, 0.05)
    results = resequence({"a": R, "b": other}, count_reads(31, reads(T), reads(other, seed=1)))
    for result, target in zip(results.values(), (T, other), strict=True):
        assert_honest(result, target)
        assert np.mean(result.confidence > 0.95) > 0.95


def test_a_paralog_does_not_vouch_for_a_copy_without_reads():
    target = R + mutate(np.random.default_rng(2), R[1000:4000], 0.03) + NOVEL
    assert_honest(
        resequence(target, count_reads(31, reads(target[:7000]), reads(target[8000:]))), target
    )


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize("strand", "+-")
def test_what_runs_on_past_a_region_is_no_insertion_in_the_genome(strand, exact):
    region = R[300:5600] if strand == "+" else reverse_complement(R[300:5600])
    kmers = ggs.spectrum(T, 31) if exact else count_reads(31, reads(T))
    result = resequence({f"chr1:300-5600({strand})": region}, kmers)
    genome = list(R)
    for line in result.vcf_lines():
        if not line.startswith("#"):
            _, position, _, ref, alt, *_ = line.split("\t")
            genome[int(position) - 1 : int(position) - 1 + len(ref)] = alt
    assert "".join(genome) == R[:300] + T[300:5600] + R[5600:]


@pytest.mark.parametrize("bare", [False, True])
@pytest.mark.parametrize(("unit", "ours", "theirs"), [(20, 6, 5), (50, 2, 4), (200, 4, 2)])
def test_a_minisatellite_of_another_length_is_right_or_uncertain(unit, ours, theirs, bare):
    reference, target = (R[:3000] + NOVEL[:unit] * n + R[3000:] for n in (theirs, ours))
    kmers = list(ggs.spectrum(target, 31)) if bare else count_reads(31, reads(target, 60))
    result = resequence(reference, kmers)
    assert target[END:-END] in result.sequence or result.confidence[3000:3100].max() < 0.95


def test_the_depth_can_confirm_the_length_of_a_tandem_repeat():
    reference = R[:3000] + NOVEL[:600] * 2 + R[3000:]
    result = resequence(reference, count_reads(31, reads(reference, 200)))
    assert result.confidence[END:-END].min() > 0.95


@pytest.mark.parametrize("seed", range(6))
def test_an_unplaced_variant_of_a_repeat_does_not_make_a_duplication(seed):
    rng, element = np.random.default_rng(seed), NOVEL[:800]
    other = mutate(rng, element, 0.01)
    reference = R[:1000] + element + R[1000:3000] + other + R[3000:]
    third = mutate(rng, element, 0.003)
    target = reference[:6000] + HOST[:200] + third + HOST[200:400] + reference[6000:]
    assert resequence(reference, count_reads(31, reads(target))).sequence.count(R[1500:2500]) == 1


@pytest.mark.parametrize("size", [10, 32, 60])
def test_one_copys_insertion_is_not_sure_in_a_copy_that_has_a_deletion_there(size):
    def joined(one, other):
        return R[:1000] + one + R[1000:3000] + other + R[3000:]

    element = NOVEL[:800]
    copies = element[:400] + "TAAA" + element[400:], element[:390] + element[390 + size :]
    result = resequence(joined(element, element), count_reads(31, reads(joined(*copies))))
    sure = [one for one in result.variants if one.confidence > 0.95]
    assert sum(len(one.alt) - len(one.ref) == 4 for one in sure) <= 1


def test_fasta_reads_without_k_get_advice(tmp_path):
    (path := tmp_path / "reads.fa").write_text(f">1\n{T[:150]}\n>2\n{T[100:250]}\n")
    with pytest.raises(ValueError, match="give k"):
        resequence(R, path)


@pytest.mark.parametrize("origin", [0, 2500])
def test_a_circle_has_its_own_length(origin):
    target = "ACGT"["ACGT".index(R[0]) - 1] + T[1:4000] + T[4010:]
    result = resequence(R, count_reads(31, reads(target[origin:] + target[:origin], circular=True)))
    assert (result.sequence, result.circular) == (target, True)
    assert not len(result.uncertain)


def test_a_region_of_a_genome_is_not_followed_beyond_its_ends():
    result = resequence(R, count_reads(31, reads(HOST[:5000] + T + HOST[5000:10_000])))
    assert result.sequence == T


def test_copies_of_a_repeat_beyond_the_reference_do_not_lure_the_walk():
    rng = np.random.default_rng(1)  # 0 would spell R again
    reference = R[:1000] + NOVEL[:300] + R[1000:2000]
    copies = [mutate(rng, NOVEL[:300], 0.02) + random_dna(rng, 300) for _ in range(30)]
    kmers = count_reads(31, reads(HOST[:2000] + reference + "".join(copies)))
    assert resequence(reference, kmers).sequence == reference


def test_a_chromosome_a_plasmid_and_a_lost_plasmid_that_share_a_repeat(tmp_path):
    element = HOST[:800]
    references = {
        "chromosome": R[:3000] + element + R[3000:],
        "plasmid": NOVEL[:1000] + element + NOVEL[1000:2000],
        "lost": NOVEL[2000:2500] + element + NOVEL[2500:],
    }
    chromosome = T[:3000] + element + T[3000:]
    plasmid = mutate(np.random.default_rng(0), NOVEL[:1000], 0.02) + references["plasmid"][1000:]
    kmers = count_reads(31, reads(chromosome, circular=True), reads(plasmid, 300, circular=True))
    results = resequence(references, kmers)
    assert [one.sequence for one in results.values()] == [chromosome, plasmid, "N" * 1800]
    assert [one.circular for one in results.values()] == [True, True, False]
    assert not results["lost"].variants
    results.write(tmp_path / "all.fa")
    assert (tmp_path / "all.fa").read_text().count(">") == 3


def test_the_perfect_spectrum_of_two_records():
    results = resequence({"a": R[:2000], "b": R[2000:]}, ggs.spectrum([T[:2000], T[2000:]], 15))
    assert results["a"].sequence + results["b"].sequence == T
    assert min(one.confidence.min() for one in results.values()) > 0.95


def test_confidence_is_calibrated_in_repeats():
    stated, right = [], []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        reference = "".join(
            random_dna(rng, 500) + mutate(rng, NOVEL[:300], 0.01) for _ in range(10)
        )
        target = mutate(rng, reference, 0.02)
        result = resequence(reference, count_reads(21, reads(target, circular=True)))
        stated.append(result.confidence)
        right.append(DNA.encode(result.sequence) == DNA.encode(target))
    stated, right = np.concatenate(stated), np.concatenate(right)
    assert (~right).sum() > 30
    assert np.mean(stated[~right] < 0.95) > 0.8
    assert np.mean(stated < 0.95) < 0.03


@settings(max_examples=40)
@given(st.data())
def test_any_damage_gives_a_consistent_result_or_a_value_error(data):
    rng = np.random.default_rng(data.draw(st.integers(0, 2**32)))
    k, size = data.draw(st.integers(4, 16)), data.draw(st.integers(20, 300))
    letters = data.draw(st.sampled_from(["ACGT", "ACGT", "AT", "ACGTN"]))
    references = ["".join(rng.choice(list(letters), n)) for n in (size, rng.integers(size))]
    targets = [
        mutate(rng, one.replace("N", "A"), 0.03, 0.01) * rng.integers(1, 3) for one in references
    ]
    counts = {w: rng.poisson(3 * n) for w, n in ggs.spectrum([*targets, "A" * k], k).items()}
    try:
        results = ggs.resequence(references, counts, rng=0, draws=4, chains=2)
    except ValueError as error:
        assert any(cause in str(error) for cause in ("unrelated", "-ci1", "no k-mers"))  # noqa: PT017
        return
    for one, reference in zip(results.values(), references, strict=True):
        assert one.confidence.shape == (len(one.sequence),)
        assert ((one.confidence >= 0) & (one.confidence <= 1)).all()
        assert not one.confidence[DNA.encode(one.sequence) > 3].any()
        assert all(reference.startswith(v.ref, v.position) for v in one.variants)
    assert list(results.vcf_lines())


def test_a_checkpoint_resumes_with_the_same_result(tmp_path):
    kmers, path = count_reads(21, reads(T)), tmp_path / "run"
    ggs.resequence(R, kmers, rng=0, draws=10, checkpoint=path)
    resumed = ggs.resequence(R, kmers, rng=0, draws=20, checkpoint=path)
    assert np.array_equal(resumed.confidence, resequence(R, kmers).confidence)


def test_reads_of_something_else_are_refused():
    for k in (11, 31):
        with pytest.raises(ValueError, match="unrelated"):
            resequence(R, count_reads(k, reads(HOST)))
    with pytest.raises(ValueError, match="start='random' needs exactly"):
        ggs.resequence(R, dump(T[:99] + "N" + T[100:], 21), start="random")


@pytest.mark.parametrize(
    "name", ["gap-free/mt_human_chimp", "with-indels/sarscov2", "with-indels/chr22_33k"]
)
def test_real_pairs(data, name):
    reference, target = read_pair(data, name)
    assert_recovers(resequence(reference, count_reads(31, reads(target))), target)
