"""Running chains: kernels, their schedule, workers and checkpoints."""
