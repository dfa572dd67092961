"""Places long reads on a reference."""
