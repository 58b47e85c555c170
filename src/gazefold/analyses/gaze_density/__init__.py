"""Where the two groups looked, and the moments that separate them."""
