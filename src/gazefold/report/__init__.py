"""HTML reports, their sections and the shared templates."""
