"""Noisy DNA reads in, answers with a calibrated confidence out."""

__version__ = "0.1.0"
