"""Loading of a study's files into tables, before any preprocessing."""
