"""Request handlers. They are synchronous, so that they run in a thread pool while data are loaded."""
