"""The generators of the manual's reference pages."""
