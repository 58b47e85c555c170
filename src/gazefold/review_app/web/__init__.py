"""Request handlers.

They are async and query the database directly, which takes about a millisecond. Password hashing, file I/O
and exports run in a thread pool.
"""
