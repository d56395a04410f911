"""Recovering a sequence from its k-mers and a related reference: section 2.3 of the paper."""
