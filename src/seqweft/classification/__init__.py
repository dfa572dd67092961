"""Learns classes of DNA, RNA or protein sequences from examples."""
