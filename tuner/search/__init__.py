"""Proposing, racing and scheduling trials within a budget."""
