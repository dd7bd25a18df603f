"""`cluie doctor`: a module for each check."""
