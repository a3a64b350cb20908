"""The fault harness. `python -m tests.faults` is the long run; pytest has a short one."""
