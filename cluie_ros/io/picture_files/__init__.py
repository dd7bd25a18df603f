"""Still pictures on disk."""
