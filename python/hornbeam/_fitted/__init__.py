"""A fitted model without its estimator: its state, its predictions, its nodes and its text."""
