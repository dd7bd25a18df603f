"""Drawn and simulated underwater scenes. Nothing here reads a file."""
