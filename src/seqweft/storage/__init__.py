"""Recovers the strands of an oligo pool from its reads."""
