"""One module or folder a command, whose `run` takes the arguments and gives the exit status."""
