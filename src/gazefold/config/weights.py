"""The `weights` setting of the methods that have a pretrained backbone."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

# The values of `weights` that are not file paths.
HUB_WEIGHTS = "hub"
UNTRAINED_WEIGHTS = "untrained"


def resolve_weight_paths(settings: Mapping[str, Any], resolve_path: Callable[[str], Path]) -> dict[str, Any]:
    """Return a method's settings with absolute checkpoint paths. A method does not know the study's path."""

    def resolve_weights(weights: Any) -> Any:
        if isinstance(weights, dict):
            return {backbone: resolve_weights(value) for backbone, value in weights.items()}
        is_path = isinstance(weights, str) and weights not in (HUB_WEIGHTS, UNTRAINED_WEIGHTS)
        return str(resolve_path(weights).absolute()) if is_path else weights

    return {key: resolve_weights(value) if key == "weights" else value for key, value in settings.items()}
