"""What the Actions runner gives a step. Light to import, so that ignoring an event is quick."""
