"""Settles a sequence base by base from its reads, under a learned model of their errors."""
