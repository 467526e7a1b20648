"""The OpenAPI description as a page that needs no script."""

from html import escape
from typing import Any

_STYLE = (
    "body{font:15px/1.5 sans-serif;max-width:70em;margin:2em auto;padding:0 1em}"
    "td,th{border-top:1px solid #ccc;padding:.4em .8em;text-align:left;vertical-align:top}"
)


def _body(operation: dict[str, Any], schemas: dict[str, Any]) -> str:
    if "requestBody" not in operation:
        return ""
    schema = operation["requestBody"]["content"]["application/json"]["schema"]
    fields = schemas.get(schema.get("$ref", "").rpartition("/")[2], {}).get("properties")
    return ", ".join(fields) if fields else "JSON"


def page_of(openapi: dict[str, Any]) -> str:
    rows, schemas = [], openapi["components"]["schemas"]
    for path, operations in openapi["paths"].items():
        for method, each in operations.items():
            query = [p["name"] for p in each.get("parameters", ()) if p["in"] == "query"]
            cells = f"{method.upper()} {path}", each["description"], ", ".join(query)
            rows.append("".join(f"<td>{escape(cell)}" for cell in (*cells, _body(each, schemas))))
    return (
        f'<!doctype html><html lang="en"><meta charset="utf-8"><title>usermodel</title>'
        f"<style>{_STYLE}</style><h1>usermodel</h1>"
        '<p>The same as <a href="openapi.json">OpenAPI</a>, for generators of clients.'
        f"<table><tr><th>Route<th>What it does<th>Query<th>Body<tr>{'<tr>'.join(rows)}</table>"
    )
