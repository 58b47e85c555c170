"""ASD-UANet on the 248 undamaged ORL photographs of 37 adults, with real MobileNetV2 weights.

    python benchmarks/faces_orl.py [crops] [chance] [background] [planted]

crops       Each photograph as it is, and pasted at a random position, size and tilt into a 1280×720 scene. A
            crop is correct if it is the only one, lies where the head is known to be, and is 0.7 to 1.25 of
            the photograph's width. When pasted, its tilt must also follow the planted one within 6°.
chance      `asd-uanet:frozen` under 20 random assignments of labels by person, three folds each.
background  One class's backgrounds are brightened; prints the verdict.
planted     One class has two dark patches on the cheeks, and the second domain is dimmer, tinted and blurred.
            Both variants in three folds, the fine-tuned one at 96 px for five epochs.
"""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image, ImageFilter
from skimage import data

import gazefold
from gazefold.config.evaluation import EvaluationConfig
from gazefold.config.study import read_study
from gazefold.core.splits import make_outer_splits
from gazefold.evaluation.cross_validation import cross_validate_method
from gazefold.evaluation.runner import JobRunner
from gazefold.methods.registry import create_method
from gazefold.preprocessing.cohort import load_cohort
from gazefold.preprocessing.faces.alignment import align_face
from gazefold.preprocessing.faces.bounding_box import RotatedBox
from gazefold.preprocessing.faces.detection import detect_faces
from gazefold.stats.metrics import compute_roc_auc

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from face_builders import brighten_background, list_orl_files, write_orl_study

MOBILENET = '[methods.asd-uanet]\nmembers = "mobilenetv2_100"\n'


def detect_single_face(image, photograph):
    """Return the aligned face if exactly one is detected within `photograph`, the ORL image's box."""
    if len(faces := detect_faces(image)) != 1:
        return None
    face = align_face(image, faces[0])
    on_head = (
        photograph.translate(0, 0.065).scale(0.45).contains_center(face)
        and 0.7 < face.size / photograph.size < 1.25
    )
    return face if on_head else None


def evaluate_crops(directory):
    photographs = [Image.open(path) for files in list_orl_files().values() for path in files]
    original_faces = [detect_single_face(image, RotatedBox(46, 56, 92)) for image in photographs]
    print(f"cropped correctly as they are: {sum(map(bool, original_faces))} of {len(original_faces)}")
    rng, is_correct = np.random.default_rng(0), []
    backgrounds = [
        Image.fromarray(load_image()).convert("L").resize((1280, 720))
        for load_image in (data.brick, data.rocket, data.coffee)
    ]
    for index in range(0, len(photographs), 4):
        zoom, tilt, x, y = rng.uniform([1.5, -20, 300, 280], [4, 20, 980, 440])
        patch = photographs[index].resize((round(92 * zoom), round(112 * zoom))).convert("LA")
        patch = patch.rotate(-tilt, Image.Resampling.BICUBIC, expand=True)
        scene = backgrounds[index % 3].copy()
        scene.paste(patch, (round(x - patch.width / 2), round(y - patch.height / 2)), patch)
        face = detect_single_face(scene, RotatedBox(x, y, 92 * zoom, tilt))
        is_correct.append(
            bool(
                face
                and original_faces[index]
                and abs(face.tilt_deg - original_faces[index].tilt_deg - tilt) < 6
            )
        )
    print(f"cropped correctly in a scene: {sum(is_correct)} of {len(is_correct)}")


def evaluate_random_labels(directory):
    method, aucs = create_method("asd-uanet:frozen", {"asd-uanet": {"members": "mobilenetv2_100"}}), []
    for seed in range(20):
        cohort = load_cohort(read_study(write_orl_study(directory, seed)))
        splits = make_outer_splits(cohort, EvaluationConfig(folds=3, repeats=1, seed=seed))
        predictions = cross_validate_method(method, cohort, splits, JobRunner()).held_out.participants
        aucs.append(compute_roc_auc(predictions["label"].to_numpy(), predictions["probability"].to_numpy()))
    print(f"arbitrary labels: mean ROC-AUC {np.mean(aucs):.3f}, from {min(aucs):.2f} to {max(aucs):.2f}")


def evaluate_background_confound(directory):
    def transform_image(image, positive, domain):
        return brighten_background(image) if positive else image

    study = write_orl_study(directory, change=transform_image, extra=MOBILENET)
    results = gazefold.run(study, "asd-uanet:frozen", directory / "out", repeats=1)
    print(*results.figures["audit"]["verdict"]["asd-uanet:frozen"], sep="\n")


def evaluate_simulated_effect(directory):
    def transform_image(image, positive, domain):
        y, x = np.indices((112, 92))
        cheeks = np.exp(-((((abs(x - 46) - 19) / 6) ** 2 + ((y - 72) / 6) ** 2) ** 2))
        gray = np.asarray(image) * (1 - 0.8 * positive * cheeks)
        tinted = Image.fromarray(
            (gray[..., None] * (1 if domain == "first" else np.array([0.85, 0.75, 0.6])))
            .astype(np.uint8)
            .squeeze()
        )
        return tinted if domain == "first" else tinted.filter(ImageFilter.GaussianBlur(0.8))

    for label, settings in (("asd-uanet:frozen", ""), ("asd-uanet", "image_px = 96\nepochs = 5\n")):
        extra = f"{MOBILENET}{settings}[evaluation]\nfolds = 3\nrepeats = 1"
        study = write_orl_study(directory, change=transform_image, domains=("first", "second"), extra=extra)
        figures = gazefold.run(study, label, directory / "out").figures
        unseen = {
            row["site"]: round(row["roc_auc"]["value"], 2)
            for row in figures["analyses"]["sites"][label]["sites"]
        }
        auc = figures["methods"][label]["metrics"]["roc_auc"]["value"]
        print(f"{label}: ROC-AUC {auc:.2f} in unseen participants; in an unseen domain {unseen}", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        os.environ.setdefault("GAZEFOLD_CACHE", f"{temporary_directory}/cache")
        checks = {
            "crops": evaluate_crops,
            "chance": evaluate_random_labels,
            "background": evaluate_background_confound,
            "planted": evaluate_simulated_effect,
        }
        for name, check in checks.items():
            if name in sys.argv[1:] or not sys.argv[1:]:
                check(Path(temporary_directory) / name)
