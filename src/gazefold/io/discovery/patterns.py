"""Construction of `files` patterns from file names, with and without captures."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import takewhile

from gazefold.io.file_patterns import compile_file_pattern

_WORD = re.compile(r"[^\W\d_]+|\d+")
_MAX_ID_WORDS = 6
VISIT_NAME = re.compile(
    r"(visit|ses|session|wave|time|t|v)[\W_]?\d+|pre|post|baseline|follow[\W_]?up", re.IGNORECASE
)


def _escape_literal(text: str) -> str:
    return re.sub(r"[*?{}\\]", "?", text)


def _count_common_prefix(sequences: Sequence[Sequence[str]]) -> int:
    """Return the length of the longest common prefix."""
    return sum(1 for _ in takewhile(lambda items: len(set(items)) == 1, zip(*sequences, strict=False)))


def _generalize_names(texts: list[str]) -> str:
    """Return the common whole-word prefix and suffix of `texts`, joined by `*`."""
    if len(set(texts)) == 1:
        return _escape_literal(texts[0])
    suffix_length = _count_common_prefix([text.casefold()[::-1] for text in texts])
    suffix = re.sub(r"^[^\W_]+", "", texts[0][len(texts[0]) - suffix_length :])
    prefix = texts[0][: _count_common_prefix([text[: len(text) - len(suffix)] for text in texts])]
    return _escape_literal(re.sub(r"[^\W_]+$", "", prefix)) + "*" + _escape_literal(suffix)


def _split_path_levels(names: list[str]) -> list[list[str]]:
    """Return the path components at each depth. Directories of unequal depth collapse to `**`."""
    parts = [name.split("/") for name in names]
    if len(set(map(len, parts))) > 1:
        common_depth = _count_common_prefix([components[:-1] for components in parts])
        parts = [[*part[:common_depth], "**", part[-1]] for part in parts]
    return [list(level) for level in zip(*parts, strict=True)]


def _build_level_pattern(texts: list[str]) -> str:
    return "**" if set(texts) == {"**"} else _generalize_names(texts)


def build_wildcard_pattern(names: list[str]) -> str:
    return "/".join(map(_build_level_pattern, _split_path_levels(names)))


def generate_capture_patterns(names: list[str], is_known_id: Callable[[str], bool]) -> Iterator[str]:
    """Yield patterns that match all `names` and capture a known `{participant}` ID in at least one."""
    levels = _split_path_levels(names)
    level_patterns = list(map(_build_level_pattern, levels))
    for depth, texts in enumerate(levels):
        distinct = list(dict.fromkeys(texts))
        examples = distinct[:: max(1, len(distinct) // 4)]
        for pattern in dict.fromkeys(
            candidate for text in examples for candidate in _generate_id_patterns(text, distinct, is_known_id)
        ):
            if all(map(compile_file_pattern(pattern).fullmatch, distinct)):
                yield "/".join([*level_patterns[:depth], pattern, *level_patterns[depth + 1 :]])


def _generate_id_patterns(
    text: str, sibling_names: list[str], is_known_id: Callable[[str], bool]
) -> Iterator[str]:
    words = list(_WORD.finditer(text))
    varying = {
        word for word in re.findall(r"[^\W_]+", text) if not all(word in other for other in sibling_names)
    }
    common_suffix = _generalize_names(sibling_names).rpartition("*")[2]

    def mask_varying_words(part: str) -> str:
        return re.sub(r"[^\W_]+", lambda word: "*" if word[0] in varying else word[0], _escape_literal(part))

    for index, first in enumerate(words):
        for last in reversed(words[index : index + _MAX_ID_WORDS]):
            before, after = text[: first.start()], text[last.end() :]
            if is_known_id(text[first.start() : last.end()]):
                prefixes = [
                    _escape_literal(before),
                    mask_varying_words(before),
                    "*" + _escape_literal(before[-1:]),
                ]
                suffixes = [
                    _escape_literal(after),
                    mask_varying_words(after),
                    _escape_literal(after[:1]) + "*" + common_suffix,
                ]
                # A wildcard adjacent to the capture would consume part of the ID.
                yield from (
                    f"{prefix}{{participant}}{suffix}"
                    for prefix in prefixes
                    for suffix in suffixes
                    if not prefix.endswith("*") and not suffix.startswith("*")
                )


def add_optional_captures(pattern: str, names: list[str], has_stimuli: bool) -> str:
    """Replace a `*` with `{visit}` or `{stimulus}` if its values recur across participants.

    The value must also vary within most participants. Otherwise a directory per group would become the
    stimulus and leak the label.
    """
    for star in reversed(list(re.finditer(r"(?<!\*)\*(?!\*)", pattern))):
        probe_matcher = compile_file_pattern(f"{pattern[: star.start()]}{{trial}}{pattern[star.end() :]}")
        matches = [match for name in names if (match := probe_matcher.fullmatch(name))]
        values, values_by_participant = Counter(match["trial"] for match in matches), defaultdict(set)
        for match in matches:
            values_by_participant[match.groupdict().get("participant") or match[0].rpartition("/")[2]].add(
                match["trial"]
            )
        if len(matches) < len(names) or not 1 < len(values) <= len(names) / 2:
            continue
        varies_within_participants = (
            sum(len(participant_values) > 1 for participant_values in values_by_participant.values())
            > len(values_by_participant) / 2
        )
        role = "visit" if all(map(VISIT_NAME.fullmatch, values)) else "stimulus"
        if (
            varies_within_participants
            and f"{{{role}}}" not in pattern
            and not (role == "stimulus" and has_stimuli)
        ):
            pattern = f"{pattern[: star.start()]}{{{role}}}{pattern[star.end() :]}"
    return pattern


def build_skip_patterns(pattern: str, included_names: list[str], all_names: list[str]) -> list[str]:
    """Return `skip` patterns for the files that match `pattern` but are not in `included_names`."""
    included, matcher = set(included_names), compile_file_pattern(pattern)
    extra_names = [name for name in all_names if name not in included and matcher.fullmatch(name)]
    if len(extra_names) > 2 and not any(
        map(compile_file_pattern(build_wildcard_pattern(extra_names)).fullmatch, included_names)
    ):
        return [build_wildcard_pattern(extra_names)]
    return list(map(_escape_literal, extra_names))
