"""The workbench: a local web interface to a study file, its data quality, its AOIs and its analyses."""
