"""Tables that people open in spreadsheets."""


def as_text(cell: str) -> str:
    """Marks a name that a spreadsheet would take for a formula, or for the start of a quotation."""
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@", '"')) else cell
