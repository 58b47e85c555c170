"""`[[faces]]`: photographs."""

from gazefold.config.sources import FileSource


class FaceSource(FileSource):
    domain: str | None = None
    """Where and how the photographs were taken. Sources with the same name form one domain. Set it for every
    source or for none.
    """
    cropped: bool = False
    """Whether each photograph is already an upright crop of one face, which is then only resized."""
    in_report: bool = False
    """Whether the report and its figures may show up to eight faces of such sources, with their IDs."""
