"""`cluie evaluate`: what CLUIE does for a recording, as a report."""
