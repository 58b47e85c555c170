import pytest
from video_builders import decode_frame_index, write_counting_video

from gazefold.exceptions import InputError
from gazefold.io.videos import read_video_frame, read_video_info


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("a.avi", "mpeg4"),
        ("a.avi", "libx264"),
        ("é #1.wmv", "wmv2"),
        ("a.mp4", "libx264"),
        ("a.mkv", "libx264"),
        ("a.mpg", "mpeg2video"),
        ("a.webm", "libvpx"),
    ],
)
def test_frame_is_the_one_displayed_at_the_time(tmp_path, name, codec):
    path = write_counting_video(tmp_path / name, codec)
    info = read_video_info(path)
    assert (info.size, info.frame_rate_hz) == ((160, 120), 25)
    for time_ms, index in {0: 0, 39: 0, 40: 1, 700: 17, 1170: 29, 9000: 29}.items():
        assert decode_frame_index(read_video_frame(path, time_ms)) == index


def test_corrupt_video_is_an_input_error(tmp_path):
    (path := tmp_path / "clip.mp4").write_text("not a video")
    with pytest.raises(InputError, match=r"clip\.mp4 is not a readable video"):
        read_video_info(path)
