"""The measures of the planned analyses, for each trial or each time bin of a trial."""
