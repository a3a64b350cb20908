"""Test-then-train runs, their figures and their report."""
