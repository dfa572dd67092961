"""Stores a file in simulated DNA, and reads it back. Usage: python store_a_file.py FILE COPY

It needs `pip install raptorq`. Each strand holds a CRC and one packet of a RaptorQ fountain code, so any
sufficient set of exact strands gives the file. The pool is aged and diluted before it is sequenced.
"""

import random
import subprocess
import sys
import zlib
from pathlib import Path
from tempfile import TemporaryDirectory

from raptorq import Decoder, Encoder

import seqweft

SYMBOL = 24  # bytes of the file in a packet, beside 4 that number it
CRC = 4  # bytes
BASES = 4 * (CRC + 4 + SYMBOL)
TO_DIGITS = str.maketrans("ACGT", "0123")


def whitened(packet: bytes, crc: bytes) -> bytes:
    """Packets that are alike would give strands that are alike. Doing this twice undoes it."""
    return bytes(a ^ b for a, b in zip(packet, random.Random(crc).randbytes(len(packet)), strict=True))


def strand_of(packet: bytes) -> str:
    crc = zlib.crc32(packet).to_bytes(CRC)
    return "".join("ACGT"[byte >> shift & 3] for byte in crc + whitened(packet, crc) for shift in (6, 4, 2, 0))


def packet_of(strand: str) -> bytes | None:
    if len(strand) != BASES:
        return None
    content = int(strand.translate(TO_DIGITS), 4).to_bytes(BASES // 4)
    packet = whitened(content[CRC:], content[:CRC])
    return packet if zlib.crc32(packet).to_bytes(CRC) == content[:CRC] else None


def main(original: Path, copy: Path) -> None:
    content = original.read_bytes()
    packets = Encoder.with_defaults(content, SYMBOL).get_encoded_packets(len(content) // SYMBOL // 2 + 10)
    with TemporaryDirectory() as folder:
        strands, reads = Path(folder, "strands.txt"), Path(folder, "reads.fq")
        strands.write_text("".join(f"{strand_of(packet)}\n" for packet in packets))
        damage = ["--breaks", "1", "--molecules", "8", "--depth", "60"]
        simulate = [sys.executable, "-m", "seqweft", "simulate", "pool", "--design", strands, *damage, "-o", reads]
        subprocess.run(simulate, check=True)
        recovery = seqweft.recover(reads, length=BASES, accept=packet_of, min_probability=0.5)

    print(f"{len(recovery.strands):,} of {len(packets):,} strands pass their CRC")
    decoder = Decoder.with_defaults(len(content), SYMBOL)
    for strand in recovery.strands:
        if (decoded := decoder.decode(packet_of(strand.sequence))) is not None:
            copy.write_bytes(decoded)
            return
    sys.exit("too few strands came back")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
