"""`cluie enhance`: the plan, the run, and a module for each kind of output."""
