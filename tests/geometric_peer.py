"""PyTorch Geometric's layers. They depend on two APIs that PyTorch and Python have removed."""

import warnings
from unittest.mock import patch

# It scripts only classes that are not used here.
with (
    warnings.catch_warnings(action="ignore"),
    patch("torch.jit.script", lambda function: function, create=True),
):
    from torch_geometric import inspector
    from torch_geometric.nn import GCNConv, global_mean_pool

# It reads its function type hints with a private function of `typing`.
inspector.eval_type = lambda hint, names: eval(hint, names) if isinstance(hint, str) else hint

__all__ = ["GCNConv", "global_mean_pool"]
