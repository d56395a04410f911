"""The posterior over change-points in a sequence."""
