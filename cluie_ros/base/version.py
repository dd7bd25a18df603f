"""The package's version, which setup.py reads from here."""

VERSION = "0.4.0"
