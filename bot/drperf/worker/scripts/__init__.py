"""Running a user's script as it is written, and measuring at its timing calls or its steps."""
