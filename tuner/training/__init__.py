"""Fitting one configuration, and combining fitted ones."""
