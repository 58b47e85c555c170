"""The pipeline from a study's files to a cohort: loading, epochs, exclusions, fixations and AOIs."""
