"""Kernels and plumbing that every job shares."""
