"""Still images on disk."""
