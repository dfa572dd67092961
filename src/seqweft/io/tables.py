"""Tables as programs, people and spreadsheets save them, and as spreadsheets open them."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import webencodings

from seqweft.core.jit import Array
from seqweft.errors import SeqweftError
from seqweft.io.atomic import open_output
from seqweft.io.reads import display_name, naming_damage, open_input

_SEPARATORS = "\t;,| "  # where two fit equally, the first
_SAMPLE_ROWS = 60
_LONGEST_CELL = 1 << 30
_MAYBE_THOUSANDS = re.compile(r"[1-9]\d{0,2}(,\d{3})+")
_FORMULA = ("=", "+", "-", "@", '"')


def _plain(title: str) -> str:
    return re.sub(r"^[#@]+|[ _]", "", title).casefold()


class Row(NamedTuple):
    line: int
    cells: list[str]


class Table(NamedTuple):
    name: str
    header: Row
    rows: Iterator[Row]  # each as wide as the header
    sample: list[Row]  # the first of them

    def find(self, *titles: str) -> int | None:
        """The column with the first of these titles that is there, in any letter case and spacing."""
        known = list(map(_plain, self.header.cells))
        for title in titles:
            if known.count(_plain(title)) > 1:
                raise SeqweftError(f"{self.name}: two columns are named {title!r}")
            if _plain(title) in known:
                return known.index(_plain(title))
        return None

    def column(self, title: str, hint: str = "") -> int:
        found = self.find(title)
        if found is None:
            there = ", ".join(repr(cell[:30]) for cell in self.header.cells[:12])
            raise SeqweftError(f"{self.name}: has no column {title!r}, only {there}{hint}")
        return found

    def numeric(self, *but: int | None) -> list[int]:
        """The other columns, less those of notes."""
        columns = (column for column in range(len(self.header.cells)) if column not in but)
        return [at for at in columns if not self.sample or any(is_number(row.cells[at]) for row in self.sample)]

    def numbers(self, row: Row, columns: Sequence[int]) -> Array:
        """With a decimal point, or with a decimal comma that cannot be a separator of thousands."""
        cells = [row.cells[column] for column in columns]
        try:
            values = np.array(cells, float)
        except ValueError:
            values = np.array([self._spelt_number(row, cell) for cell in cells])
        if not np.isfinite(values).all():
            raise SeqweftError(f"{self.name}: line {row.line} holds {cells[np.isfinite(values).argmin()]!r}, no number")
        return values

    def _spelt_number(self, row: Row, cell: str) -> float:
        if _MAYBE_THOUSANDS.fullmatch(cell):
            raise SeqweftError(
                f"{self.name}: line {row.line}: the comma in {cell!r} could mark decimals or thousands; "
                "save numbers with a decimal point and no separators"
            )
        try:
            return float(cell.replace(",", "."))
        except ValueError:
            return np.nan


def is_number(cell: str) -> bool:
    return bool(re.fullmatch(r"[-+]?[.,]?\d[\d.,]*([eE][-+]?\d+)?", cell))


def read_text(path: Path) -> str:
    """UTF-8, or UTF-16 with its byte order mark; compressed or not."""
    with open_input(path) as stream, naming_damage(display_name(path)):
        content = stream.read()
    if content.startswith((b"PK\3\4", b"\xd0\xcf\x11\xe0")):
        raise SeqweftError(f"{display_name(path)}: is a workbook or a ZIP archive; save the table as CSV UTF-8")
    try:
        return webencodings.decode(content, "utf-8", "strict")[0]
    except UnicodeError as error:
        raise SeqweftError(f"{display_name(path)}: is not Unicode text; save it as UTF-8") from error


def read_table(path: Path, titles: Iterable[str] = ()) -> Table:
    return parse_table(read_text(path), display_name(path), titles)


def parse_table(text: str, name: str, titles: Iterable[str]) -> Table:
    """Skips empty rows and what stands above the header: the first row with one of `titles`, or else of full width."""
    lines = io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8", newline="")
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
    wanted = set(map(_plain, titles))

    def rows(separator: str, strict: bool) -> Iterator[Row]:
        lines.seek(0)
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
        try:
            for cells in reader:
                if any(cells := [cell.strip() for cell in cells]):
                    yield Row(reader.line_num, cells)
        except csv.Error as error:
            raise SeqweftError(f"{name}: the quotes do not close properly, by line {reader.line_num}") from error

    def fitness(separator: str) -> tuple[tuple[int, int], str, int]:
        sample = list(islice(rows(separator, False), _SAMPLE_ROWS))
        widths = [sum(map(bool, row.cells)) for row in sample]
        named = [sum(_plain(cell) in wanted for cell in row.cells) for row in sample]
        width, count = max(Counter(widths).items(), key=lambda item: item[::-1], default=(0, 0))
        if any(named):
            return (max(named), count * (width > 1)), separator, named.index(max(named))
        return (0, count * (width > 1)), separator, widths.index(width) if sample else -1

    _, separator, skipped = max(map(fitness, _SEPARATORS), key=lambda fit: fit[0])
    if skipped < 0:
        raise SeqweftError(f"{name}: is empty")
    body = islice(rows(separator, True), skipped, None)
    start = list(islice(body, _SAMPLE_ROWS))
    first = min(next(column for column, cell in enumerate(row.cells) if cell) for row in start)
    end = max(column for column, cell in enumerate(start[0].cells) if cell) + 1

    def padded(row: Row) -> Row:
        if any(row.cells[end:]):
            raise SeqweftError(f"{name}: line {row.line} has more cells than line {start[0].line}")
        return Row(row.line, (row.cells + [""] * (end - len(row.cells)))[first:end])

    # A spreadsheet's last row may sum the others.
    pairs = pairwise(chain(map(padded, chain(start[1:], body)), [None]))
    records = (row for row, after in pairs if row and (after or _plain(row.cells[0]) not in ("total", "sum")))
    return Table(name, padded(start[0]), records, list(map(padded, start[1:])))


def read_two_columns(path: Path, left: Sequence[str], right: Sequence[str]) -> list[tuple[str, str]]:
    """The two columns with one of the given titles each; or the first two, of a table that has no such header."""
    table = read_table(path, [*left, *right])
    if len(table.header.cells) < 2:
        raise SeqweftError(f"{table.name}: needs two columns, {left[0]} and {right[0]}")
    first, second = table.find(*left), table.find(*right)
    rows = chain([table.header] * (first is None and second is None), table.rows)
    first = int(second == 0) if first is None else first
    second = int(first == 0) if second is None else second
    return [(from_text(row.cells[first]), from_text(row.cells[second])) for row in rows if row.cells[second]]


def as_text(cell: str) -> str:
    """Marks a name that a spreadsheet would take for a formula, or for the start of a quotation."""
    return f"'{cell}" if cell.startswith(_FORMULA) and not is_number(cell) and cell not in ("+", "-") else cell


def from_text(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and cell[1:].startswith(_FORMULA) else cell


def format_rows(rows: Iterable[Iterable[object]]) -> bytes:
    """Tab-separated, with text that stays text."""
    text = io.StringIO()
    cells = ([as_text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows(cells)
    return text.getvalue().encode()


def write_table(path: Path | None, rows: Iterable[Iterable[object]]) -> None:
    with open_output(path) as file:
        file.write(format_rows(rows))
