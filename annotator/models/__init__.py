"""Training on a dataset, keeping its models, and using them."""
