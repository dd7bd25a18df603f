"""One camera's correction over time, and the supervised worker that renews it."""
