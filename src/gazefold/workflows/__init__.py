"""One function for each command, composed from the public objects."""
