"""How good the model is on rows to come: protocols, baselines, intervals, the verdict and promotion."""
