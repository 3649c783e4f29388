"""The publish step for the history of main. It stores what was measured, and runs none of it."""
