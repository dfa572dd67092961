"""Loads and runs the shipped ONNX networks."""
