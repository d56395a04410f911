"""The Generalized Gibbs Sampler and its instances, on any Python state."""
