"""`[methods.aoi-net]`, and the variants, each of which fixes some of its settings."""

from typing import Any, Literal

from pydantic import Field, field_validator

from gazefold.methods._sequences.settings import TrainingSettings

EdgeType = Literal["aoi", "temporal", "none", "knn", "dynamic", "weighted"]


class Settings(TrainingSettings):
    edges: EdgeType = "aoi"
    """Which fixations the graph connects."""
    neighbours: int = Field(4, ge=1, le=32)
    """The number of nearest neighbours, for `edges = "knn"`."""
    graph_layers: int = Field(2, ge=1, le=5)
    """The number of graph convolution layers, from 1 to 5."""
    temporal: Literal["convolution", "transformer"] = "convolution"
    """The architecture of the temporal expert."""
    kernel_size: int = Field(3, ge=3, le=9)
    """The kernel size of the temporal convolutions: 3, 5, 7 or 9."""
    fusion: Literal["gate", "fixed"] = "gate"
    """Whether a learned gate or the mean combines the two experts."""
    stimulus: bool = False
    """Whether the model receives the identity of the stimulus."""
    pupil_noise: float = Field(
        default_factory=lambda settings: 0.7 if settings.get("stimulus") else 0.0, ge=0
    )
    """The random shift of each training trial's pupil size, in standard deviations. The default is 0, as in
    the paper, or 0.7 with `stimulus`.
    """
    grid: int = Field(3, ge=2, le=10)
    """The number of grid cells along each side of the screen, for a study without AOIs."""
    eta: float = Field(0.25, ge=0, lt=1)
    """The weight of the class-aware (CaR) loss, in the paper's Eq. 16."""
    mu: float = Field(0.01, ge=0)
    """The weight of the load-balancing loss, in the paper's Eq. 19."""
    miner: bool = True
    """Whether the class-aware loss uses only hard pairs."""

    @field_validator("kernel_size")
    @classmethod
    def _validate_kernel_size(cls, size: int) -> int:
        if size % 2 == 0:
            raise ValueError(f"must be 3, 5, 7 or 9, not {size}")
        return size

    @property
    def has_gate(self) -> bool:
        return self.edges != "none" and self.fusion == "gate"

    @property
    def has_aoi_indicators(self) -> bool:
        """Whether the temporal expert gets AOI indicators, as in Table II's models without AOI edges."""
        return self.edges in ("temporal", "none")


VARIANTS: dict[str, dict[str, Any]] = {
    "stimulus": {"stimulus": True},
    "no-aoi-edges": {"edges": "temporal"},
    "no-graph": {"edges": "none"},
    **{f"knn-{k}": {"edges": "knn", "neighbours": k} for k in (2, 4, 6)},
    "dynamic-edges": {"edges": "dynamic"},
    "weighted-edges": {"edges": "weighted"},
    **{f"depth-{layers}": {"graph_layers": layers} for layers in (1, 3, 4, 5)},
    **{f"kernel-{size}": {"edges": "none", "kernel_size": size} for size in (5, 7, 9)},
    "transformer": {"edges": "none", "temporal": "transformer"},
    "fixed-fusion": {"fusion": "fixed"},
}
