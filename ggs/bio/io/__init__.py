"""Reading and writing the files of sequence analysis."""
