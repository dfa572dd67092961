"""Sequences and their classes, from tables or FASTA."""

import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from seqweft.classification.sequences import clean_sequence
from seqweft.errors import SeqweftError
from seqweft.io.reads import display_name, read_batches
from seqweft.io.tables import from_text, parse_table, read_text

_MAYBE_MISSING = ("NA", "N/A", "#N/A", "NaN", "nan", "NULL")  # NA is also neuraminidase


class Labelled(NamedTuple):
    sequences: list[str]
    classes: list[str]  # "" for none


def read_labelled(path: Path, sequence_column: str, class_column: str, missing: str | None = None) -> Labelled:
    """Classes that differ only in case or spacing are one, in their commonest spelling. `missing` means none."""
    table = parse_table(read_text(path), display_name(path), [sequence_column, class_column])
    sequence = table.column(sequence_column, "; name it with --sequence-column")
    label = table.column(class_column, "; name it with --class-column")
    sequences, classes = [], []
    for row in table.rows:
        sequences.append(clean_sequence(row.cells[sequence], f"{table.name}: line {row.line}"))
        if missing is None and row.cells[label] in _MAYBE_MISSING:
            raise SeqweftError(
                f"{table.name}: line {row.line}: {row.cells[label]} could be a class or the lack of one; "
                f"give --missing '{row.cells[label]}' if it is none, or --missing '' if it is one"
            )
        classes.append(
            "" if row.cells[label] == missing else " ".join(from_text(row.cells[label]).replace("\0", "").split())
        )
    spellings = {name.casefold(): name for name, _ in Counter(classes).most_common()[::-1]}
    return Labelled(sequences, [spellings[name.casefold()] for name in classes])


def read_named(path: Path, sequence_column: str, id_column: str | None) -> tuple[list[str], list[str]]:
    """Names and sequences, from FASTA of any alphabet, FASTQ or a table. Rows without a name are numbered from 1."""
    text, name = read_text(path), display_name(path)
    if re.match(r"\s*@.*\s+[A-Za-z\s]+\+", text) and path.is_file():
        records = [(batch.name(i), batch.sequence(i)) for batch in read_batches([path]) for i in range(batch.size)]
    elif len(parts := re.split(r"(?:^|[\r\n])[ \t]*>[ \t]*(\S*)[^\r\n]*", text)) > 1:
        records = list(zip(parts[1::2], parts[2::2], strict=True))
    elif not text.strip():
        raise SeqweftError(f"{name}: is empty")
    else:
        table = parse_table(text, name, [sequence_column])
        sequence = table.column(sequence_column, "; name it with --sequence-column, or give FASTA")
        names = table.column(id_column) if id_column else table.find("id", "name")
        records = [
            (str(number) if names is None else from_text(row.cells[names]), row.cells[sequence])
            for number, row in enumerate(table.rows, 1)
        ]
    return [own for own, _ in records], [clean_sequence(text, f"{name}: {own[:80]!r}") for own, text in records]
