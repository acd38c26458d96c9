"""GitHub's published OpenAPI description and webhook examples, where they are installed.

npm install --prefix FOLDER @octokit/openapi @octokit/webhooks-examples
export OCTOKIT_PACKAGES=FOLDER/node_modules/@octokit
"""

import json
import os
from functools import cache
from pathlib import Path

import pytest

_DESCRIPTION = "openapi/generated/api.github.com.json"
_EVENTS = "webhooks-examples/api.github.com/index.json"


def is_installed():
    return Path(os.environ.get("OCTOKIT_PACKAGES", ""), _DESCRIPTION).is_file()


@cache
def _read(name):
    if not is_installed():
        pytest.skip("needs @octokit/openapi and @octokit/webhooks-examples, in OCTOKIT_PACKAGES")
    return json.loads(Path(os.environ["OCTOKIT_PACKAGES"], name).read_bytes())


def webhook_examples():
    return {event["name"]: event["examples"] for event in _read(_EVENTS)}


def operation(method, template):
    return _read(_DESCRIPTION)["paths"][template][method.lower()]


def reply_examples(method, template):
    """The status and content of each successful reply that GitHub documents."""
    return [
        (int(status), _follow(example)["value"])
        for status, reply in operation(method, template)["responses"].items()
        if status.startswith("2")
        for example in _json_part(reply).get("examples", {}).values()
    ]


def check_exchange(exchange):
    """A request must be complete and valid. A reply may leave fields out, but not invent or mistype one."""
    request, reply = exchange.request, exchange.reply
    described = operation(request.method, exchange.template)
    parameters = {each["name"]: each for each in map(_follow, described.get("parameters", []))}
    for name, value in request.query.items():
        assert parameters[name]["in"] == "query"
        schema = _follow(parameters[name]["schema"])
        _validate(int(value) if schema.get("type") == "integer" else value, schema, partial=False)
    if body := _json_part(described.get("requestBody", {})):
        _validate(request.json, body["schema"], partial=False)
    if reply.status < 300:
        if content := _json_part(described["responses"][str(reply.status)]):
            _validate(reply.content, content["schema"], partial=True)
    else:
        assert str(reply.status) in described["responses"]


def _follow(node):
    if "$ref" not in node:
        return node
    _, section, kind, name = node["$ref"].split("/")
    return _read(_DESCRIPTION)[section][kind][name]


def _json_part(node):
    return _follow(node).get("content", {}).get("application/json", {})


def _validate(value, schema, partial):
    from jsonschema import Draft4Validator

    Draft4Validator(_as_json_schema(schema, partial)).validate(value)


_converted = {}


def _as_json_schema(schema, partial):
    """OpenAPI's dialect as plain JSON Schema, closed to unknown fields."""
    schema = _follow(schema)
    if (id(schema), partial) in _converted:
        return _converted[id(schema), partial]
    kept = ["type", "enum", "minItems", "maxLength", *([] if partial else ["required"])]
    plain = _converted[id(schema), partial] = {key: schema[key] for key in kept if key in schema}
    if "properties" in schema:
        plain["properties"] = {
            name: _as_json_schema(each, partial) for name, each in schema["properties"].items()
        }
        plain["additionalProperties"] = False
    if "items" in schema:
        plain["items"] = _as_json_schema(schema["items"], partial)
    if choices := schema.get("oneOf") or schema.get("anyOf"):
        plain["anyOf"] = [_as_json_schema(choice, partial) for choice in choices]
    if schema.get("nullable"):
        strict = dict(plain)
        plain.clear()
        plain["anyOf"] = [strict, {"type": "null"}]
    return plain
