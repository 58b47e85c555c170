"""Writers of simulated gaze in the vendors' export formats."""
