"""Scanning, against enumeration and against FIMO where it is installed."""

import gzip
import itertools
import shutil
import subprocess
import tracemalloc

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from known_motifs import plant, pwm_of, random_dna, reverse_complement
from motif_inputs import fasta_text, meme_text, random_matrices, two_bit

import ggs
from ggs.bio.io import formats
from ggs.bio.motifs import streaming
from ggs.bio.motifs._scan import sites_above, words_of
from ggs.bio.motifs._sites import VARIANTS
from ggs.cli import main

WORD = "TGACCGTAAC"
AMINO = "ACDEFGHIKLMNPQRSTVWY"


@pytest.fixture
def known(tmp_path):
    def call(matrices=None, *arguments):
        (tmp_path / "m.meme").write_text(meme_text(matrices or {"w x": pwm_of(WORD)}, *arguments))
        return ggs.read_motifs(tmp_path / "m.meme")

    return call


@pytest.mark.parametrize("variant", range(len(VARIANTS)), ids=VARIANTS)
@settings(max_examples=40)
@given(st.sampled_from([2, 4, 4, 20]), st.integers(1, 100), st.integers(0, 3000), st.floats(0, 1))
def test_the_vector_code_finds_what_sums_find(variant, size, width, length, share):
    rng = np.random.default_rng([size, width, length])
    codes = np.where(
        rng.random(length + width) < 0.003, size, rng.integers(size, size=length + width)
    )
    matrix = rng.integers(1001, size=(width, size), dtype=np.int32)
    windows = np.lib.stride_tricks.sliding_window_view(codes, width)
    strands = [matrix, matrix[::-1, ::-1]][: 1 + (size == 4)]
    scores = np.array(
        [
            np.pad(m, [(0, 0), (0, 1)], constant_values=-(10**6))[range(width), windows].sum(1)
            for m in strands
        ]
    )
    least = int(np.quantile(np.maximum(scores, 0), share, method="nearest"))
    codes = codes.astype(np.uint8)
    found = sites_above(codes, words_of(codes, size), len(codes), matrix, least, size == 4, variant)
    expected = [[at, strand, scores[strand, at]] for at, strand in np.argwhere(least <= scores.T)]
    assert sorted(found.tolist()) == expected


def test_pvalues_are_those_of_all_words(known):
    frequencies = dict(zip("ACGT", [0.4, 0.1, 0.2, 0.3], strict=True))
    motifs = known(random_matrices(np.random.default_rng(0), 1, (5, 5)))
    words = ["".join(word) for word in itertools.product("ACGT", repeat=5)]
    hits = motifs.scan(words, max_pvalue=1, background=frequencies, both_strands=False)
    assert [hit.letters for hit in hits] == words
    chances = np.array([np.prod([frequencies[a] for a in word]) for word in words])
    scores = np.array([hit.score for hit in hits])
    exact = [chances[scores >= score].sum() for score in scores]
    assert [hit.pvalue for hit in hits] == pytest.approx(exact, rel=1e-4)
    pwm = motifs[0].smoothed(np.array([*frequencies.values()]))
    odds = [np.prod(pwm[range(5), [*map("ACGT".index, word)]]) for word in words] / chances
    assert scores == pytest.approx(np.log2(odds), abs=0.04)


@pytest.mark.skipif(not shutil.which("fimo"), reason="FIMO is not installed")
@pytest.mark.parametrize(("letters", "flags"), [("ACGT", []), ("ACGT", ["--norc"]), (AMINO, [])])
def test_the_sites_are_those_of_fimo(known, tmp_path, letters, flags):
    rng = np.random.default_rng(0)
    size = len(letters)
    motifs = known(random_matrices(rng, 12, (5, 30), size), letters, rng.dirichlet([20] * size))
    pool = [*letters * 10, *letters.lower(), "N"]
    path = tmp_path / "s.fa"
    path.write_text(fasta_text({n: "".join(rng.choice(pool, 3 * n)) for n in (1, 30, 9000)}))
    words = [
        "fimo",
        "--text",
        "--thresh",
        "1e-3",
        "--bfile",
        "--motif--",
        *flags,
        motifs.source,
        path,
    ]
    lines = subprocess.run(words, capture_output=True, text=True, check=True).stdout.splitlines()
    rows = [line.split("\t") for line in lines[1:]]
    theirs = {(r[0], r[2], int(r[3]) - 1, r[5]): (float(r[6]), float(r[7])) for r in rows}
    hits = motifs.scan(path, max_pvalue=1e-3, both_strands=not flags)
    assert len(hits) == len(theirs) > 200
    for hit in hits:
        ours = hit.score, hit.pvalue
        assert ours == pytest.approx(theirs[hit.motif, hit.name, hit.start, hit.strand], rel=6e-3)


@pytest.mark.parametrize("form", ["fasta", "2bit", "mapping"])
@pytest.mark.parametrize("block", [37, 256, 1 << 20])
def test_blocks_lose_no_site_and_join_no_records(known, tmp_path, monkeypatch, form, block):
    monkeypatch.setattr(formats, "_BLOCK", block)
    monkeypatch.setattr(streaming, "BLOCK", block)
    records = {"a": (WORD + "A") * 90 + WORD[:5], "b": WORD[5:], "c": reverse_complement(WORD)}
    records |= {"d": "TGACCNTAAC", "e": WORD.lower()}
    path = tmp_path / "sequences"
    path.write_bytes(
        two_bit(records) if form == "2bit" else fasta_text({"z": ""} | records).encode()
    )
    source = records if form == "mapping" else path
    expected = [("a", 11 * n, "+") for n in range(90)] + [("c", 0, "-"), ("e", 0, "+")]
    for mask in False, True:
        hits = known().scan(source, mask_lowercase=mask)
        assert [(hit.name, hit.start, hit.strand) for hit in hits] == expected[: 92 - mask]
        assert {(hit.letters, hit.end - hit.start) for hit in hits} == {(WORD, 10)}


def test_memory_does_not_grow_with_the_file(known, tmp_path):
    peaks, motifs = [], known()
    for copies in 4000, 16000:
        (tmp_path / "big.fa").write_text(">chr1\n" + ("ACGTTGCAGA" * 99 + WORD + "\n") * copies)
        tracemalloc.start()
        assert sum(1 for _ in motifs.bed(tmp_path / "big.fa", max_pvalue=1e-6)) == copies
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < peaks[0] + 1e6


def command(*words, stdin=None):
    return CliRunner().invoke(main, ["scan", *map(str, words)], stdin, catch_exceptions=False)


def test_found_motifs_scan_as_their_file_does(tmp_path):
    rng = np.random.default_rng(0)
    sequences, sites = plant(rng, random_dna(rng, 30, 60), WORD)
    motifs = ggs.find_motifs(sequences, width=10, n_motifs=1, rng=0)
    motifs.write(tmp_path)
    (tmp_path / "s.fa").write_text(fasta_text(dict(enumerate(sequences))))
    hits = motifs.scan(tmp_path / "s.fa", max_pvalue=2e-6)
    assert [(hit.record, hit.start) for hit in hits] == [site[:2] for site in sites]
    hits.write(tmp_path / "library.bed")
    command(tmp_path / "motifs.meme", tmp_path / "s.fa", "-p", 2e-6, "-o", tmp_path / "s.bed.gz")
    printed = gzip.decompress((tmp_path / "s.bed.gz").read_bytes()).decode()
    assert printed == (tmp_path / "library.bed").read_text()


def test_bed_is_in_genome_coordinates_with_each_site_once(known, tmp_path):
    genome, peaks, cut = tmp_path / "genome.fa", tmp_path / "peaks.bed", tmp_path / "cut.fa"
    genome.write_text(fasta_text({"chr1": "A" * 105 + WORD + "A" * 100}))
    peaks.write_text("chr1\t100\t120\t.\t0\t-\nchr1\t90\t130\n")
    cut.write_text(fasta_text({"chr1:100-120(-)": reverse_complement(f"AAAAA{WORD}AAAAA")}))
    source = known().source
    for words in [genome], [peaks, "--genome", genome], [cut]:
        (line,) = command(source, *words, "-m", "X").stdout.splitlines()
        fields = line.split("\t")
        assert fields[:7] + fields[8:] == [
            "chr1",
            "105",
            "115",
            "w",
            "60",
            "+",
            "9.54e-07",
            WORD,
            "x",
        ]


def test_backgrounds(known, tmp_path):
    (tmp_path / "counted.fa").write_text(">a\n" + "AAACCGGTTT" * 10_000)
    (tmp_path / "markov").write_text("# order 0\nA 3e-1\nC 0.2\nG 0.2\nT 0.3\n# order 1\nAA 0.1\n")
    motifs = known(None, "ACGT", [0.1, 0.4, 0.4, 0.1])
    skewed = 0.3**5 * 0.2**5
    for background, pvalue in [
        (None, 0.1**5 * 0.4**5),
        ("uniform", 0.25**10),
        (tmp_path / "counted.fa", skewed),
        (tmp_path / "markov", skewed),
    ]:
        assert motifs.scan([WORD], background=background)[0].pvalue == pytest.approx(pvalue, 1e-3)


def test_a_motif_that_can_have_no_site(known):
    with pytest.warns(UserWarning, match="no word has a p-value .* for short"):
        assert known({"short": pwm_of("GATC")}).scan(["AGATCA"]) == []


def test_proteins_and_dna_do_not_mix(known):
    rng = np.random.default_rng(0)
    with pytest.raises(ValueError, match="not DNA"):
        known().scan(["".join(rng.choice([*AMINO], 900))])
    with pytest.raises(ValueError, match="DNA or RNA, but the motifs are protein"):
        known(random_matrices(rng, 1, size=20), AMINO).scan(random_dna(rng, 2))


@pytest.mark.parametrize(
    ("text", "flags", "cause"),
    [
        ("", [], "s.fa: it is empty"),
        (">a\nACGT\n>b\nAC!T\n", [], "s.fa: record 2 ('b') holds '!'"),
        ("chr1\t10\t90\n", [], "name its genome with --genome"),
        (">a\nACGT\n", ["-p", "0"], "--max-pvalue must be"),
        (">a\nACGT\n", ["-m", "CTCF"], "no motif called CTCF"),
    ],
)
def test_errors_write_nothing(known, tmp_path, text, flags, cause):
    (tmp_path / "s.fa").write_text(text)
    result = command(known().source, tmp_path / "s.fa", "-o", tmp_path / "out.bed", *flags)
    assert cause in result.stderr
    assert not (tmp_path / "out.bed").exists()


def test_the_motif_file_is_not_overwritten(known, tmp_path):
    (tmp_path / "s.fa").write_text(f">a\n{WORD}\n")
    source = known().source
    assert "is an input" in command(source, tmp_path / "s.fa", "-o", source).stderr
