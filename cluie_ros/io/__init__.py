"""Images in and out: recordings, bags, messages, video files and image files."""
