"""What users read from a run."""
