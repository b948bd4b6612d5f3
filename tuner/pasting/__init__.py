"""A plain booster for use without this package: its library's parameters, a stock estimator, and source code."""
