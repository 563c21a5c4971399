"""Reports as single HTML files, which load nothing and run nothing."""

from jinja2 import Environment, PackageLoader, StrictUndefined

_TEMPLATES = Environment(
    loader=PackageLoader("afterword.evaluation"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters["percent"] = "{:.0%}".format


def render(template: str, **values: object) -> str:
    return _TEMPLATES.get_template(template).render(values)
