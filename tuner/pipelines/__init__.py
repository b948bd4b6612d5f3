"""The search around an estimator of the user's: one of the libraries' classes, or a Pipeline that ends in one."""
