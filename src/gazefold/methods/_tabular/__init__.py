"""Components shared by the methods that use named features."""
