"""Cross-validation, external validation, method comparisons and execution backends."""
