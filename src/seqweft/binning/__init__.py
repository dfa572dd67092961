"""Sorts the contigs of a metagenome into genomes."""
