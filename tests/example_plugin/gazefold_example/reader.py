"""A reader for a fictional tracker's sample table."""

import gazefold


class AcmeReader(gazefold.TableReader):
    name = "Acme samples"
    tracker = "Acme"
    columns = {"time": "Acme clock [ms]", "x": "Acme X", "y": "Acme Y", "stimulus": "Acme slide"}
