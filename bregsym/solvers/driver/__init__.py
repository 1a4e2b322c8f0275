"""The one loop, and what it measures and keeps."""
