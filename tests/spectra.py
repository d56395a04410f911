"""Simulated pairs of a reference and a target, and plain oracles for spectra."""

from collections import Counter

import numpy as np
from scipy import special

import ggs
from ggs.bio.alphabet import DNA
from ggs.bio.sequences import read_sequences


def reverse_complement(text):
    return text[::-1].translate(str.maketrans("ACGT", "TGCA"))


def count_kmers(text, k, canonical=False):
    words = (text[i : i + k] for i in range(len(text) - k + 1))
    return Counter(min(word, reverse_complement(word)) if canonical else word for word in words)


def dump(text, k, form=""):
    """k-mers as a counter would give them, with no word on whether they are canonical."""
    counts = dict(ggs.spectrum(text, k, canonical="canonical" in form).items())
    return list(counts) if "bare" in form else counts


def random_dna(rng, length):
    return "".join(rng.choice(list("ACGT"), length))


def mutate(rng, text, rate, gap_rate=0.0):
    letters = list(text)
    for at in np.flatnonzero(rng.random(len(text)) < rate):
        letters[at] = rng.choice([one for one in "ACGT" if one != letters[at]])
    for at in np.flatnonzero(rng.random(len(text)) < gap_rate):
        size = rng.geometric(0.2)
        if rng.random() < 0.5:
            letters[at] += random_dna(rng, size)
        else:
            letters[at : at + size] = [""] * len(letters[at : at + size])
    return "".join(letters)


def with_repeats(rng, length, copies, size=300, rate=0.02):
    """Random DNA with diverged copies of one element, on both strands, and some tandem repeats."""
    element, parts = random_dna(rng, size), []
    for _ in range(copies):
        copy = mutate(rng, element, rate)
        parts += [random_dna(rng, length // copies - size)]
        parts += [copy if rng.random() < 0.7 else reverse_complement(copy)]
        if rng.random() < 0.3:
            parts += [random_dna(rng, rng.integers(1, 7)) * rng.integers(5, 25)]
    return "".join(parts)


def simulate_reads(rng, text, depth, errors=0.005, length=150, circular=False):
    """A row of codes for each read, from either strand."""
    codes = DNA.encode(text + text[: length - 1] * circular)
    starts = rng.integers(len(codes) - length + 1, size=int(len(text) * depth / length))
    reads = np.lib.stride_tricks.sliding_window_view(codes, length)[starts]
    wrong = rng.integers(reads.size or 1, size=rng.binomial(reads.size, errors))
    reads.flat[wrong] = (reads.flat[wrong] + rng.integers(1, 4, len(wrong))) % 4
    reads[::2] = 3 - reads[::2, ::-1]
    return reads


def count_reads(k, *sets):
    """The canonical spectrum of sets of reads."""
    texts = [
        DNA.decode(np.pad(reads, [(0, 0), (0, 1)], constant_values=4).ravel()) for reads in sets
    ]
    return ggs.spectrum(texts, k, canonical=True)


def write_fastq(path, reads, quality="8"):
    """Write reads, by default with the quality of 0.5% errors."""
    size, text = reads.shape[1], DNA.decode(reads.ravel())
    with path.open("w") as file:
        for row in range(len(reads)):
            file.write(f"@r{row}\n{text[row * size : (row + 1) * size]}\n+\n{quality * size}\n")


def read_pair(data, name):
    """The reference and the target of one of the real pairs."""
    files = (data / "resequencing" / f"{name}.{part}.fa.gz" for part in ("ref", "target"))
    return tuple(read_sequences(file).text(0) for file in files)


def sequences_like(text, k, canonical=False, opening=None):
    """Every sequence with the spectrum of this one, by depth-first search."""
    left = count_kmers(text, k, canonical)

    def grow(prefix):
        if len(prefix) == len(text):
            yield prefix
        for letter in "ACGT":
            (word,) = count_kmers(prefix[1 - k :] + letter, k, canonical)
            if left[word] > 0:
                left[word] -= 1
                yield from grow(prefix + letter)
                left[word] += 1

    strands = [text, reverse_complement(text)][: 1 + canonical]
    words = {word for strand in strands for word in count_kmers(strand, k - 1)}
    return sorted(one for word in ([opening] if opening else words) for one in grow(word))


def substitution_counts(reference, text):
    counts = np.zeros((5, 4), int)
    np.add.at(counts, (DNA.encode(reference), DNA.encode(text)), 1)
    return counts[:4]


def exact_posterior(reference, sequences, alpha=0.001, matrix=None):
    """The paper's target on a list of sequences."""
    counts = np.array([substitution_counts(reference, one) for one in sequences])
    terms = special.gammaln(counts + alpha) if matrix is None else counts * np.log(matrix)
    return special.softmax(terms.sum(axis=(1, 2)))
