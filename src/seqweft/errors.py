"""The errors that a user can mend."""

from importlib.util import find_spec


class SeqweftError(ValueError):
    """Bad input or options. The message is one line that names the file or option, and the cause."""


def require(purpose: str, extra: str, *modules: str) -> None:
    """Raises, with the command that installs them, unless an extra's modules are there."""
    if not all(map(find_spec, modules)):
        raise SeqweftError(f"{purpose} needs the `{extra}` extra: in seqweft's folder, run `pip install '.[{extra}]'`")
