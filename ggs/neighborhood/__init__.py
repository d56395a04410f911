"""The Neighborhood Sampler and its spaces."""
