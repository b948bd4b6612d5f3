"""How a run shares out its time. Nothing here reads a clock, and `policy.py` has the numbers."""
