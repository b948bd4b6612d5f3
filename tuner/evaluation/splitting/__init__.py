"""Parting a table's rows for a protocol. `choice.py` picks the protocol."""
