"""The Jinja environment of report templates."""

from functools import cache

import jinja2

from gazefold import __version__
from gazefold._utils.formatting import FILTERS, METRIC_TITLES
from gazefold.report.glossary import render_feature, render_term, render_window_feature

_SHARED_PACKAGE = "gazefold.report"


@cache
def get_environment(package: str = _SHARED_PACKAGE) -> jinja2.Environment:
    """Return an autoescaping environment for the `templates` directory of `package` and the shared one."""
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader([jinja2.PackageLoader(name) for name in (package, _SHARED_PACKAGE)]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        FILTERS, term=render_term, readable=render_feature, window_feature=render_window_feature
    )
    environment.globals.update(version=__version__, METRICS=METRIC_TITLES)
    environment.tests["missing"] = lambda value: value is None or value != value
    return environment
