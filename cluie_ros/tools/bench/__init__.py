"""`cluie bench`: every figure beside a peer or a limit from the same run."""
