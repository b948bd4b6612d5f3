"""What is kept: the study folder, Optuna storage, the MLflow mirror and exports."""
