"""Noisy DNA reads in, answers with a calibrated confidence out."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from seqweft.aligner import Aligner, Alignment, ThreadBuffer, fastx_read, revcomp
    from seqweft.assembly.assembler import assemble
    from seqweft.errors import SeqweftError
    from seqweft.storage.recovery import recover

__version__ = "0.1.0"
__all__ = ["Aligner", "Alignment", "SeqweftError", "ThreadBuffer", "assemble", "fastx_read", "recover", "revcomp"]
_MODULES = {"SeqweftError": "errors", "assemble": "assembly.assembler", "recover": "storage.recovery"}


def __getattr__(name: str) -> Any:
    """Imports on first use, so that the command line starts without Numba."""
    if name not in __all__:
        raise AttributeError(f"module 'seqweft' has no attribute {name!r}")
    return getattr(import_module(f"seqweft.{_MODULES.get(name, 'aligner')}"), name)
