"""The errors that a user can mend."""


class SeqweftError(ValueError):
    """Bad input or options. The message is one line that names the file or option, and the cause."""
