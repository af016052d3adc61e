"""Writes a frozen model as SQL or as ONNX: one graph of formulas, and a writer for each format."""
