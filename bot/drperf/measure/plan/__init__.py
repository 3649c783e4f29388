"""What to do next with a benchmark, given what has happened to it. No I/O and no clock."""
