"""Running chains and reading them."""
