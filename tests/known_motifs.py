"""Judging found motifs against known ones, and making sets with a planted motif or none."""

import csv
import gzip

import numpy as np

HIT = 0.8
FACTORS = [
    "CEBPA",
    "CTCF",
    "ELK1",
    "FOXA1",
    "JUN",
    "KLF1",
    "MAFK",
    "MYC",
    "POU5F1",
    "PUM2",
    "REST",
    "SOX2",
    "SP1",
    "TP73",
    "USF1",
]
#: The factors on which accuracy is reported. Settings are to be chosen on the others.
HELD_OUT = FACTORS[::2]


def pwm_of(word):
    """A matrix from a consensus, which may use H for "not G"."""
    rows = np.array([[a in ("ACT" if b == "H" else b) for a in "ACGT"] for b in word], float)
    return rows / rows.sum(1, keepdims=True)


def truths(data):
    """The known matrices of each set that has any."""
    matrices = {}
    for block in (data / "motifs/jaspar2024.meme").read_text().split("MOTIF ")[1:]:
        rows = [line.split() for line in block.splitlines() if line.strip()[:1].isdigit()]
        matrices[block.split()[0]] = np.array(rows, float)
    known = {}
    with (data / "motifs/sets.tsv").open() as file:
        for row in csv.DictReader(file, delimiter="\t"):
            if row["known_motif"].startswith("MA"):
                known[row["set"]] = [matrices[name] for name in row["known_motif"].split(",")]
            elif row["known_motif"].startswith("iupac:"):
                known[row["set"]] = [pwm_of(row["known_motif"][6:])]
    return known


def similarity(pwm, truth):
    """The best mean correlation of columns, over offsets and strands, with short overlaps marked
    down. The truth's end columns under 0.3 bit do not count."""
    strong = np.flatnonzero(2 + (truth * np.log2(truth + 1e-12)).sum(1) >= 0.3)
    truth = truth[strong[0] : strong[-1] + 1]

    def unit(matrix):
        centred = matrix - 0.25
        return centred / (np.linalg.norm(centred, axis=1, keepdims=True) + 1e-12)

    return max(
        pairs.sum() / max(len(pairs), min(8, len(truth)))
        for strand in (pwm, pwm[::-1, ::-1])
        for offset in range(1 - len(pwm), len(truth))
        for pairs in [np.diagonal(unit(strand) @ unit(truth).T, offset)]
    )


def likeness(pwm, known):
    return 0 if pwm is None else max(similarity(pwm, truth) for truth in known)


def is_first(motifs, known):
    return bool(motifs) and likeness(motifs[0].pwm, known) >= HIT


def some(rng, sequences, count):
    return [sequences[index] for index in rng.choice(len(sequences), count, replace=False)]


def peaks(data, name, folder="peaks"):
    with gzip.open(data / "motifs" / folder / f"{name}.fa.gz", "rt") as file:
        return ["".join(record.split("\n")[1:]) for record in file.read().split(">")[1:]]


def random_dna(rng, count, length=100, gc=(0.5, 0.5)):
    """Sequences of independent letters, each with its own GC content from the range ``gc``."""
    strong = rng.random((count, length)) < rng.uniform(*gc, (count, 1))
    letters = np.frombuffer(b"ATCG", np.uint8)[2 * strong + rng.integers(2, size=strong.shape)]
    return [row.tobytes().decode() for row in letters]


def reverse_complement(text):
    return text[::-1].translate(str.maketrans("ACGT", "TGCA"))


def random_text(rng, length, letters="ACGT"):
    return "".join(rng.choice(list(letters), length))


def mutate(rng, text, rate):
    return "".join(rng.choice(list("ACGT")) if rng.random() < rate else a for a in text)


def holds(motif, word):
    """Whether the likeliest letters of a motif hold the word, on either strand."""
    letters = motif.alphabet.decode(motif.pwm.argmax(1)).replace("U", "T")
    return word in letters or reverse_complement(word) in letters


def plant(rng, sequences, word, share=1.0, flip=True):
    """Write ``word`` into a share of the sequences. Returns them and (index, start, strand)."""
    planted, sites = list(sequences), []
    for index, text in enumerate(sequences[: round(share * len(sequences))]):
        start = int(rng.integers(len(text) - len(word) + 1))
        strand = "-" if flip and rng.random() < 0.5 else "+"
        site = word if strand == "+" else reverse_complement(word)
        planted[index] = text[:start] + site + text[start + len(word) :]
        sites.append((index, start, strand))
    return planted, sites
