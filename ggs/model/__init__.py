"""A user's density, with its parameters, priors and transforms."""
