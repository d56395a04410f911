"""Writers of motif files and genomes, for tests and benchmarks."""

import re
import struct

import numpy as np


def meme_text(matrices, letters="ACGT", frequencies=None, sites=50):
    """A minimal MEME file of a mapping from identifiers to matrices."""
    frequencies = [1 / len(letters)] * len(letters) if frequencies is None else frequencies
    pairs = " ".join(f"{a} {p:.6f}" for a, p in zip(letters, frequencies, strict=True))
    parts = ["MEME version 4", f"ALPHABET= {letters}", f"Background letter frequencies\n{pairs}"]
    for name, pwm in matrices.items():
        parts.append(
            f"MOTIF {name}\nletter-probability matrix: alength= {len(letters)} w= {len(pwm)} "
            f"nsites= {sites} E= 0\n" + "\n".join(" ".join(f"{p:.6f}" for p in row) for row in pwm)
        )
    return "\n\n".join(parts) + "\n"


def jaspar_text(words):
    """A JASPAR file of a mapping from names to the words that their counts favour."""
    return "".join(
        f">M{number} {name}\n"
        + "".join(f"{a} [ {' '.join('47' if a == b else '1' for b in word)} ]\n" for a in "ACGT")
        for number, (name, word) in enumerate(words.items())
    )


def random_matrices(rng, count, widths=(6, 20), size=4):
    return {
        f"m{number}": rng.dirichlet([0.3] * size, rng.integers(*widths, endpoint=True))
        for number in range(count)
    }


def fasta_text(records, width=60):
    return "".join(
        f">{name}\n" + "".join(text[at : at + width] + "\n" for at in range(0, len(text), width))
        for name, text in records.items()
    )


def two_bit(records):
    """The bytes of a 2bit file."""
    bodies = []
    for text in records.values():
        body = struct.pack("<I", len(text))
        for pattern in "[Nn]+", "[a-z]+":
            runs = [match.span() for match in re.finditer(pattern, text)]
            numbers = [len(runs), *(a for a, _ in runs), *(b - a for a, b in runs)]
            body += struct.pack(f"<{len(numbers)}I", *numbers)
        padded = (text.upper() + "T" * (-len(text) % 4)).encode()
        codes = np.frombuffer(padded.translate(bytes.maketrans(b"TCAGN", b"\0\1\2\3\0")), np.uint8)
        bodies.append(body + bytes(4) + (codes.reshape(-1, 4) @ np.uint8([64, 16, 4, 1])).tobytes())
    head, at = struct.pack("<4I", 0x1A412743, 0, len(records), 0), 16
    at += sum(5 + len(name) for name in records)
    for name, body in zip(records, bodies, strict=True):
        head += bytes([len(name)]) + name.encode() + struct.pack("<I", at)
        at += len(body)
    return head + b"".join(bodies)
