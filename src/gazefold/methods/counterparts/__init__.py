"""The networks that the AOI-Net paper compares with in Table I, as classifiers of fixation sequences."""
