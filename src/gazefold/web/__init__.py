"""The server, the security headers and the base style that the review app and the workbench share."""
