"""What the commands print, and the keys that they read."""
