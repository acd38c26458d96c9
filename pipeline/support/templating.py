"""Jinja2 templates: the project's own where it has them, else the ones that ship with torchfork."""

import jinja2

from pipeline.support.errors import BadInput
from pipeline.support.folders import SHIPPED_PROJECT, project_folder


def environment() -> jinja2.Environment:
    """Names that end in `.html.j2` are escaped; other formats quote users' text with their own filters."""
    projects = filter(None, (project_folder(), SHIPPED_PROJECT))
    return jinja2.Environment(
        loader=jinja2.FileSystemLoader([folder / "templates" for folder in projects]),
        autoescape=jinja2.select_autoescape(["html.j2"]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )


def render(name: str, templates: jinja2.Environment | None = None, /, **values: object) -> str:
    try:
        return (templates or environment()).get_template(name).render(values)
    except jinja2.TemplateError as error:
        raise BadInput(
            f"templates/{name} cannot be used: {error}.",
            "Correct it, or delete it to use the one that ships.",
        ) from error
