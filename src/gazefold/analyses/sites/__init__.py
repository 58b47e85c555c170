"""Leave-one-site-out evaluation."""
