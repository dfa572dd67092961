"""Sequence files in; PAF and binary arrays out."""
