"""Migration of older model files. A migration writes in the values that were defaults at the time."""

from typing import Any

from gazefold.config.sources import Screen
from gazefold.methods.fitting import State
from gazefold.methods.registry import create_method
from gazefold.persistence.display import Display

# The parameters of the adaptive detector in release 0.1.0.
FORMAT_1_ADAPTIVE_PARAMETERS = {
    "split_noise_ratio": 3.25,
    "merge_noise_ratio": 5.5,
    "min_saccade_share": 0.0,
    "refine_boundaries": False,
    "keep_pursuit": True,
}
# Format 1 stored no ranges. These exclude only what is evidently not a scanpath: text, photographs, panels.
FORMAT_1_INPUT_RANGES = {"image/characters": (0, 40), "image/foreground": (0, 0.75), "image/solid": (0, 0.2)}
# The phrase by which the first sentence of a format-1 verdict stated each conclusion.
_FORMAT_1_CONCLUSION_PHRASES = {
    " better than chance.": "not-above-chance",
    ", but the group coincides with ": "inseparable",
    ", but was not shown to add anything to ": "not-shown-to-add",
    ", and adds to what the measured confounds tell.": "adds",
}


def migrate_format_1(manifest: dict[str, Any], state: State) -> tuple[dict[str, Any], State]:
    """Return the manifest and the state of a format-1 model as format 2 stores them."""
    label = manifest["method"]
    method = create_method(label, {label.partition(":")[0]: manifest["settings"]})
    settings, state = method.migrate_format_1(manifest["settings"], state)
    detection = manifest["reading"]["detection"] | {"adaptive": FORMAT_1_ADAPTIVE_PARAMETERS}
    return manifest | {
        "settings": settings,
        "is_estimator": False,
        "card": migrate_format_1_card(manifest["card"]),
        "reading": manifest["reading"] | {"detection": detection},
        "envelope": manifest["envelope"]
        | {
            "displays": _derive_displays(manifest["reading"], manifest["envelope"]),
            "input_ranges": FORMAT_1_INPUT_RANGES,
        },
    }, state


def migrate_format_1_card(card: dict[str, Any]) -> dict[str, Any]:
    """Add the conclusion, which a format-1 card stores only as a sentence."""
    headline = "".join(card["verdict"][:1])
    conclusions = (name for phrase, name in _FORMAT_1_CONCLUSION_PHRASES.items() if phrase in headline)
    return card | {"conclusion": next(conclusions, "unchecked")}


def _derive_displays(reading: dict[str, Any], envelope: dict[str, Any]) -> list[Display]:
    """List the sources' displays. One whose geometry came from the exports was not stored, and is omitted."""
    displays = []
    for source in (*reading["gaze"], *reading["fixations"]) if "px" in envelope["position_units"] else ():
        screen = Screen(**source["screen"]).fill_missing_from(Screen(**reading["screen"]))
        for width, height in [screen.size_px] if screen.size_px else envelope["screens_px"]:
            px_per_deg = screen.model_copy(update={"size_px": (width, height)}).px_per_deg
            if not reading["detection"]["in_degrees"]:
                displays.append(Display(width, height, None))
            elif px_per_deg:
                displays.append(Display(width, height, px_per_deg))
    return list(dict.fromkeys(displays))
