"""An example gazefold plugin, installed and tested by `tests/test_plugin.py`."""
