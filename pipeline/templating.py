"""Jinja2 templates: the project's own where it has them, else the ones that ship with torchfork."""

from pathlib import Path

import jinja2

from pipeline.config.project import DEFAULT_ROOT
from pipeline.errors import BadInput


def environment() -> jinja2.Environment:
    """Names that end in `.html.j2` are escaped; other formats quote users' text with their own filters."""
    own = [Path("templates")] if Path("fork.yaml").exists() else []
    return jinja2.Environment(
        loader=jinja2.FileSystemLoader([*own, DEFAULT_ROOT / "templates"]),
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
