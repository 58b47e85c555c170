"""GLCF-Net and its baselines: frozen pretrained backbones on scanpath images."""
