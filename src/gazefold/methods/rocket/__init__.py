"""Detach-ROCKET (Uribarri et al., 2024): random convolutions, feature pruning and a ridge classifier."""
