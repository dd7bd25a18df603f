"""Measures of pictures and of sequences; docs/scores.md says which variant each is."""
