"""`cluie train`: recipes, data, the loop and its checkpoints."""
