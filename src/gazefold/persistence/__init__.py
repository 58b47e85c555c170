"""Model files, model cards, applicability domains, and inference on new participants."""
