"""Fuzz targets. `python -m tests.fuzz` runs one under atheris; pytest mutates their seeds."""
