"""Pictures in and out: recordings, bags, messages, video files and picture files."""
