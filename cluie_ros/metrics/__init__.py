"""Measures of images and of sequences; docs/scores.md says which variant each is."""
