"""AOI-Net (Huang et al., 2026). Equation numbers are the paper's."""
