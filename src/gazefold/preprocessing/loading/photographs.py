"""Indexing of the photographs that show exactly one face."""

from contextvars import copy_context

import polars as pl
lazy import joblib

from gazefold._utils.identifiers import normalize_identifier
from gazefold._utils.progress import track_progress
from gazefold.config.study import Study
from gazefold.core.cohort import Recordings
from gazefold.core.exclusions import ExclusionCode, count_exclusions
from gazefold.exceptions import InputError, format_quoted_list
from gazefold.preprocessing.loading.images import drop_duplicate_images, get_checksums, list_images
from gazefold.preprocessing.loading.participant_ids import IdNormalizer
from gazefold.preprocessing.loading.sources import FileFinder, find_source_files
from gazefold.preprocessing.result import PreprocessingResult
lazy from gazefold.preprocessing.faces.crops import load_face_crop

# Each thread holds a decoded photograph of up to 320 MB.
_MAX_THREAD_COUNT = 8


def load_faces(
    study: Study, normalize_id: IdNormalizer, file_finder: FileFinder = find_source_files
) -> PreprocessingResult:
    """Build the `faces` table from `[[faces]]`, and cache the crop of each face."""
    if not study.faces:
        return PreprocessingResult()
    all_photographs = pl.concat(
        list_images(study, source, normalize_id, file_finder).with_columns(
            domain=pl.lit(domain, pl.String),
            domain_order=domain_index,
            cropped=source.cropped,
            in_report=source.in_report,
        )
        for source, (domain, domain_index) in zip(study.faces, _resolve_domains(study), strict=True)
    )
    _require_disjoint_sources(all_photographs, study)
    photographs, exclusions = drop_duplicate_images(all_photographs)
    face_counts, is_used_uncropped = _detect_faces(photographs)
    notes = []
    if recropped_count := (photographs["cropped"] & ~is_used_uncropped & (face_counts == 1)).sum():
        notes.append(
            f"{recropped_count} photograph(s) marked as cropped showed a wider scene, and were cropped here."
        )
    for is_excluded, reason, code in (
        (face_counts == 0, "no face found", ExclusionCode.NO_FACE),
        (face_counts > 1, "several faces", ExclusionCode.MULTIPLE_FACES),
    ):
        exclusions += count_exclusions(photographs.filter(is_excluded), "file", reason, code)
    recordings = Recordings(faces=photographs.filter(face_counts == 1))
    return PreprocessingResult(recordings, tuple(exclusions), tuple(notes), get_checksums(all_photographs))


def _resolve_domains(study: Study) -> list[tuple[str | None, int]]:
    """Return, for each source, the first spelling of its domain and the index of that domain."""
    names = [(source.domain or "").strip() for source in study.faces]
    if any(names) and not all(names):
        raise InputError(
            f"{study.path}: [[faces]] number {names.index('') + 1} has no domain, but others have. "
            "Set `domain` in every [[faces]] table, or in none."
        )
    domains: dict[str, tuple[str | None, int]] = {}
    return [domains.setdefault(normalize_identifier(name), (name or None, len(domains))) for name in names]


def _require_disjoint_sources(photographs: pl.DataFrame, study: Study) -> None:
    files = photographs.unique(["file", "domain", "cropped", "in_report"], maintain_order=True)["file"]
    if ambiguous_files := files.filter(files.is_duplicated()).unique(maintain_order=True).to_list():
        raise InputError(
            f"{study.path}: two [[faces]] sets with different settings both match "
            f"{format_quoted_list(ambiguous_files, 2, 'and')}. Make their `files` patterns disjoint."
        )


def _detect_faces(photographs: pl.DataFrame) -> list[pl.Series]:
    """Return each photograph's face count, and whether the whole photograph is used as the crop."""
    parallel = joblib.Parallel(min(joblib.cpu_count(), _MAX_THREAD_COUNT), "threading", return_as="generator")
    # The context selects the cache, and joblib does not pass it to its threads.
    tasks = [
        joblib.delayed(copy_context().run)(load_face_crop, row) for row in photographs.iter_rows(named=True)
    ]
    crops = track_progress(parallel(tasks), "Finding faces", photographs.height)
    rows = [(crop["faces"].item(), crop["as_given"].item()) for crop in crops]
    return pl.DataFrame(rows, ["faces", "as_given"], orient="row").get_columns()
