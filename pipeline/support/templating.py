"""Jinja2 templates: the project's own where it has them, else the ones that ship with torchfork."""

from collections.abc import Callable, Mapping

import jinja2

from pipeline.support.errors import BadInput
from pipeline.support.folders import SHIPPED_PROJECT, project_folder
from pipeline.support.privacy import for_others


def render(name: str, filters: Mapping[str, Callable[..., str]] | None = None, /, **values: object) -> str:
    """Names that end in `.html.j2` are escaped; other formats quote users' text with their own filters."""
    projects = filter(None, (project_folder(), SHIPPED_PROJECT))
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader([folder / "templates" for folder in projects]),
        autoescape=jinja2.select_autoescape(["html.j2"]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters.update(filters or {})
    try:
        text = templates.get_template(name).render(values)
        return text if name.endswith((".yaml.j2", ".yml.j2")) else for_others(text)  # those are settings
    except jinja2.TemplateError as error:
        next_step = "Correct it, or delete it to use the one that ships."
        raise BadInput(f"templates/{name} cannot be used: {error}.", next_step) from error
