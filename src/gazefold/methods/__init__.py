"""Classification methods: the interface, the registry and one package per built-in method."""
