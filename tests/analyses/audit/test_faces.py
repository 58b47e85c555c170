"""The audit of studies with photographs."""

import pytest
from face_builders import brighten_background, list_orl_files, write_face_study, write_orl_study
from PIL import Image, ImageEnhance, ImageOps

import gazefold
from gazefold.analyses.audit.background import measure_backgrounds
from gazefold.analyses.audit.confounds import measure_confounds
from gazefold.analyses.audit.duplicates.check import check_duplicates
from gazefold.config.study import read_study
from gazefold.exceptions import InputError
from gazefold.preprocessing.cohort import load_cohort

FAST_SETTINGS = (
    '[methods.asd-uanet]\nmembers = "mobilenetv2_100"\nepochs = 10\nimage_px = 96\n[evaluation]\nrepeats = 1'
)
TRANSFORMS = {
    "same": lambda image: image,
    "smaller": lambda image: image.resize((69, 84)),
    "mirrored": ImageOps.mirror,
    "brighter": lambda image: ImageEnhance.Brightness(image).enhance(1.25),
    "trimmed": lambda image: image.crop((3, 5, 90, 108)),
}


def test_verdict_reports_background_confound(tmp_path):
    def transform_image(image, positive, domain):
        return brighten_background(image) if positive else image

    study = write_orl_study(tmp_path, shots=1, change=transform_image, extra=FAST_SETTINGS, cropped=True)
    results = gazefold.run(study, "asd-uanet:frozen", tmp_path / "out")
    assert "photograph background" in " ".join(results.figures["audit"]["verdict"]["asd-uanet:frozen"])


def test_background_statistics_are_invariant_to_face_pixels(tmp_path):
    def transform_image(image, positive, domain):
        image.paste(255, (25, 40, 67, 85))
        return image

    original, modified = (
        measure_backgrounds(load_cohort(read_study(study)).recordings).sort("participant")
        for study in (
            write_orl_study(tmp_path / "plain", shots=1, cropped=True),
            write_orl_study(tmp_path / "painted", shots=1, change=transform_image, cropped=True),
        )
    )
    assert original.select("^background_.*$").equals(modified.select("^background_.*$"))
    assert (modified["brightness"] > original["brightness"]).all()


def test_only_duplicate_photographs_are_reported(tmp_path):
    study = write_orl_study(tmp_path, shots=2, cropped=True)
    check_duplicates(load_cohort(read_study(study)))
    participant_ids = list(list_orl_files())
    pairs = list(zip(participant_ids[:5], participant_ids[10:], TRANSFORMS, strict=False))
    for source_id, target_id, name in pairs:
        with Image.open(list_orl_files()[source_id][0]) as image:
            TRANSFORMS[name](image).save(tmp_path / "set0" / f"{target_id}_{name}.png")
    with pytest.raises(InputError) as error:
        check_duplicates(load_cohort(read_study(study)))
    reported_lines = [line.strip() for line in str(error.value).splitlines() if line.startswith("  ")]
    assert [line.partition(":")[0] for line in reported_lines] == [f'"{a}" and "{b}"' for a, b, _ in pairs]


def test_site_confound_includes_photograph_domain(tmp_path):
    study = write_face_study(tmp_path, domains=("clinic", "home"), cropped=True)
    assert measure_confounds(load_cohort(read_study(study)))["site"]["site"].n_unique() == 2
    study.write_text(study.read_text().replace('sex = "sex"', 'site = "sex"'))
    assert measure_confounds(load_cohort(read_study(study)))["site"].columns == ["site", "domain"]
