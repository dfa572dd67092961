"""Genomes and reads with known truth."""
