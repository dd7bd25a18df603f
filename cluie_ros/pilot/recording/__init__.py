"""Keeps the dive. No disk call runs on a thread, or under a lock, that the frames or the exit need."""
