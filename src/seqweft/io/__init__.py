"""Sequence files in; alignments and binary arrays out."""
