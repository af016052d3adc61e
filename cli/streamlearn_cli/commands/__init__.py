"""One module for each command. Each defines a click command under its own name."""
