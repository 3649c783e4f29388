"""Worker processes as the controller sees them: starting, asking, watching and stopping."""
