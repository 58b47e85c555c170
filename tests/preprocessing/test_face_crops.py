"""Face crops from image files in the encodings that cameras and phones produce."""

import os
import struct
import zlib

import numpy as np
import pytest
from face_builders import draw_face, list_orl_files, write_sheet_and_study
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms, ImageOps
from skimage import data

from gazefold._utils.cache import get_cache
from gazefold.analyses.audit.duplicates.faces import compute_face_similarity
from gazefold.config.study import read_study
from gazefold.exceptions import InputError
from gazefold.io.images import read_photograph
from gazefold.preprocessing.faces.alignment import align_face
from gazefold.preprocessing.faces.bounding_box import RotatedBox
from gazefold.preprocessing.faces.crops import compute_face_crop_key, load_face_crop
from gazefold.preprocessing.faces.detection import detect_faces
from gazefold.preprocessing.loading.photographs import load_faces

ORL = list_orl_files()
FACE = Image.open(ORL["s1"][0]).copy()


def load_photographs(directory, sets='[[faces]]\nfiles = "{participant}.*g"'):
    return load_faces(
        read_study(write_sheet_and_study(directory, ["id,group"], sets)),
        lambda participant_id, _: participant_id,
    )


def get_crops(result):
    return {row["participant"]: load_face_crop(row)["crop"] for row in result.recordings.faces.to_dicts()}


def compute_crop_similarity(first, second):
    return compute_face_similarity(
        *(np.asarray(Image.fromarray(c).convert("L").resize((64, 64))) for c in (first, second))
    )


def compose_scene(size, *faces):
    scene = Image.new("L", size, 50)
    for face, scale, corner in faces:
        scene.paste(face.resize((face.width * scale, face.height * scale)), corner)
    return scene


def test_crop_is_invariant_to_file_encoding(tmp_path):
    FACE.convert("RGB").save(tmp_path / "plain.png")
    FACE.save(tmp_path / "grey.JPG", quality=95)
    FACE.convert("CMYK").save(tmp_path / "print.jpeg", quality=95)
    FACE.convert("P").save(tmp_path / "palette.png")
    Image.fromarray(np.asarray(FACE).astype(np.uint16) * 257).save(tmp_path / "deep.png")
    ImageOps.expand(FACE.convert("RGBA"), 20, (255, 0, 0, 0)).save(tmp_path / "alpha.png")
    for orientation, angle in ((6, 90), (3, 180), (8, 270)):
        exif = Image.Exif()
        exif[0x0112] = orientation
        FACE.rotate(angle, expand=True).save(tmp_path / f"exif{orientation}.jpg", exif=exif, quality=95)
    compose_scene((1920, 1080), (FACE, 4, (1200, 300))).save(tmp_path / "webcam.jpg")
    compose_scene((3024, 4032), (FACE, 12, (500, 900))).save(tmp_path / "phone.jpg")
    crops = get_crops(load_photographs(tmp_path))
    assert len(crops) == 11
    for name, crop in crops.items():
        assert compute_crop_similarity(crops["plain"], crop) > 0.9, name
        assert np.ptp(crop.astype(int), axis=2).max() < 8, f"{name} gained colour"
        assert abs(crop[80:220, 80:220].mean() - crops["plain"][80:220, 80:220].mean()) < 8, name


def test_icc_profile_is_applied(tmp_path):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"....").replace(b"bXYZ", b"rXYZ").replace(b"....", b"bXYZ")
    for profile, color in ((swapped, (40, 90, 200)), (b"damaged", (200, 90, 40))):
        Image.new("RGB", (4, 4), (200, 90, 40)).save(tmp_path / "a.png", icc_profile=profile)
        assert read_photograph(tmp_path / "a.png")[0].getpixel((0, 0)) == pytest.approx(color, abs=2)


def test_photographs_without_exactly_one_face_are_excluded(tmp_path):
    Image.fromarray(data.astronaut()).save(tmp_path / "cluttered.png")
    Image.fromarray(data.coins()).save(tmp_path / "coins.png")
    Image.new("RGB", (1, 1)).save(tmp_path / "dot.png")
    compose_scene((640, 360), (FACE, 2, (60, 60)), (Image.open(ORL["s2"][0]), 1, (420, 90))).save(
        tmp_path / "two.png"
    )
    result = load_photographs(tmp_path)
    assert list(get_crops(result)) == ["cluttered"]
    assert {(e.participant, e.reason, e.count) for e in result.exclusions} == {
        ("coins", "no face found", 1),
        ("dot", "no face found", 1),
        ("two", "several faces", 1),
    }


def test_orl_faces_are_detected_at_the_expected_position():
    detections = [detect_faces(Image.open(files[-1])) for files in ORL.values()]
    is_correct = [
        len(f) == 1 and abs(f[0].x - 46) < 20 and abs(f[0].y - 62) < 15 and 65 < f[0].size < 115
        for f in detections
    ]
    assert np.mean(is_correct) >= 0.9


@pytest.mark.parametrize("tilt", [-25, -10, 18])
def test_alignment_recovers_rotation(tilt):
    def estimate_tilt(angle):
        image = compose_scene((200, 200), (FACE, 1, (54, 44))).rotate(
            -angle, Image.Resampling.BICUBIC, fillcolor=50
        )
        return align_face(image, *detect_faces(image)).tilt_deg

    assert estimate_tilt(tilt) - estimate_tilt(0) == pytest.approx(tilt, abs=4)


@given(st.floats(40, 60), st.floats(-180, 180), st.floats(-0.3, 0.3), st.floats(-0.3, 0.3))
def test_crop_maps_box_coordinates_to_pixels(size, tilt, is_correct, down):
    box = RotatedBox(50, 45, size, tilt)
    point = box.translate(is_correct, down)
    y, x = np.indices((90, 100)) + 0.5
    image = Image.fromarray((255 * np.exp(-((x - point.x) ** 2 + (y - point.y) ** 2) / 18)).astype(np.uint8))
    crop = np.asarray(box.crop_image(image, 50), dtype=float)
    center = [np.average(axis + 0.5, weights=crop) / 50 - 0.5 for axis in np.indices(crop.shape)]
    assert center == pytest.approx([down, is_correct], abs=0.02)


def test_cropped_images_skip_detection_except_full_scenes(tmp_path):
    noise = np.random.default_rng(0).integers(0, 255, (299, 299, 3), dtype=np.uint8)
    Image.fromarray(noise).save(tmp_path / "crop.png")
    compose_scene((480, 270), (FACE, 1, (300, 90))).save(tmp_path / "scene.png")
    compose_scene((320, 240)).save(tmp_path / "wall.png")
    result = load_photographs(tmp_path, '[[faces]]\nfiles = "{participant}.png"\ncropped = true')
    assert [(e.participant, e.reason) for e in result.exclusions] == [("wall", "no face found")]
    np.testing.assert_array_equal(get_crops(result)["crop"], noise)
    assert get_crops(result)["scene"].mean() > 100
    assert result.notes[0].startswith("1 photograph")


def test_oversized_image_is_rejected_from_its_header(tmp_path):
    def encode_chunk(kind, body):
        return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))

    header = encode_chunk(b"IHDR", struct.pack(">IIBBBBB", 9000, 9000, 8, 2, 0, 0, 0))
    (tmp_path / "huge.png").write_bytes(b"\x89PNG\r\n\x1a\n" + header + encode_chunk(b"IDAT", b"not pixels"))
    with pytest.raises(InputError, match=r"huge\.png.*80"):
        load_photographs(tmp_path)


def test_truncated_file_error_names_the_file(tmp_path):
    draw_face().save(tmp_path / "short.jpg")
    (tmp_path / "short.jpg").write_bytes((tmp_path / "short.jpg").read_bytes()[:1500])
    with pytest.raises(InputError, match=r"short\.jpg is not a readable image"):
        load_photographs(tmp_path)


def test_domain_names_are_normalized_and_keep_definition_order(tmp_path):
    def format_face_tables(*lines):
        return "\n".join(
            f'[[faces]]\nfiles = "{name}_{{participant}}.png"\ncropped = true\n{line}' for name, line in lines
        )

    for person, name in enumerate("abc"):
        draw_face(person).save(tmp_path / f"{name}_{person}.png")
    face_tables = format_face_tables(
        ("a", 'domain = "School"'), ("b", 'domain = "clinic"'), ("c", 'domain = "school "')
    )
    table = load_photographs(tmp_path, face_tables).recordings.faces
    assert table["domain", "domain_order"].rows() == [("School", 0), ("clinic", 1), ("School", 0)]
    with pytest.raises(InputError, match="number 2 has no domain"):
        load_photographs(tmp_path, format_face_tables(("a", 'domain = "x"'), ("b", "")))
    with pytest.raises(InputError, match="both match"):
        load_photographs(tmp_path, format_face_tables(("a", 'domain = "x"'), ("a", 'domain = "y"')))


@pytest.mark.skipif(os.name == "nt", reason="Windows keeps a user's cache folder private by itself")
def test_only_the_owner_can_read_cached_faces(tmp_path):
    FACE.save(tmp_path / "one.png")
    (row,) = load_photographs(tmp_path).recordings.faces.to_dicts()
    directory = get_cache().directory / "faces" / compute_face_crop_key(row)
    assert (directory / "crop.npy").exists()
    assert directory.stat().st_mode & 0o077 == 0
