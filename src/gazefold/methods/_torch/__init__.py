"""PyTorch utilities shared by the neural methods. Import them with `lazy`: all but `weights` load PyTorch."""
