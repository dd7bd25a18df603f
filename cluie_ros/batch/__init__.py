"""`cluie enhance`: a module for each kind of output."""
