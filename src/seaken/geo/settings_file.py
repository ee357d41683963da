"""Tolerant TOML parsing, with errors that name the line or key and the cause."""

import difflib
import re
import tomllib
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError

from seaken.errors import SeakenError

MAX_BYTES = 64 << 10

_TYPOGRAPHY = str.maketrans(
    {"\u201c": '"', "\u201d": '"', "\u201e": '"', "\u2212": "-", "\u2013": "-", "\xa0": " "}
)
_DECIMAL_COMMA = re.compile(r"\s*[-+]?\d+,\d+\s*")
_SYNTAX_HINTS = {
    r"=\s*[-+]?\d+,\d": "Write decimals with a point, as in 55.052",
    r'=\s*"[^"]*\\': "Write a path with / instead of \\",
    r"^[^=]*:": "Write = between a key and its value",
    r"^[^=\[]*$": "Start a title or a comment with #",
    r"^[^=]*\w\s+\w[^=]*=": "Write _ instead of spaces in a key",
    r"(?i)^\s*(id|pattern|maps)\s*=\s*[^\s\"']": 'Put text in quotes, as in id = "002190051"',
    r"=\s*[-+.]?\d": "Write a plain decimal number, with no unit, letter or leading zero",
}


def read_settings(path: Path) -> dict[str, Any]:
    """Parse the file into nested dictionaries with lower-case keys."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise SeakenError(f"{path}: {error.strerror}. Name a station's TOML file") from None
    if len(data) > MAX_BYTES:
        raise SeakenError(f"{path}: the file is over 64 kB, the limit for a station file")
    try:
        lines = data.decode("utf-8-sig").translate(_TYPOGRAPHY).splitlines()
        return _normalize_table(tomllib.loads("\n".join(lines)), path)
    except UnicodeDecodeError:
        raise SeakenError(f"{path}: this is not UTF-8 text. Save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise SeakenError(f"{path}: {_format_syntax_error(str(error), lines)}") from None
    except RecursionError:
        raise SeakenError(f"{path}: its values are nested too deeply") from None


def format_validation_error(error: ValidationError, model: type[BaseModel]) -> str:
    """Format each of Pydantic's errors with its key and cause."""
    messages = []
    for detail in error.errors():
        location = [str(item) for item in detail["loc"]]
        key, table = ".".join(location), _get_table_model(model, location[:-1])
        field = table.model_fields.get(location[-1]) if location else None
        description = f" ({field.description})" if field and field.description else ""
        if detail["type"] == "missing":
            messages.append(f"{key} is missing{description}")
        elif detail["type"] == "extra_forbidden":
            messages.append(f"{key} is not a known key{_suggest_key(location, table, model)}")
        elif detail["type"] == "value_error":
            messages.append(f"{key}: {detail['ctx']['error']}".removeprefix(": "))
        elif detail["type"] == "model_type":
            messages.append(f"{key} should be a table: a line [{key}], then its keys")
        else:
            cause = detail["msg"].removeprefix("Input ").split(", unable")[0]
            messages.append(f"{key} = {detail['input']!r:.60}: {cause}{description}")
    return "; ".join(messages)


def _format_syntax_error(message: str, lines: list[str]) -> str:
    cause, _, location = message.partition(" (at ")
    number = int(match[1]) if (match := re.match(r"line (\d+)", location)) else len(lines)
    line = lines[number - 1]
    if "overwrite" in cause or "twice" in cause:
        cause = "This key is given twice"
    else:
        code = line.partition("#")[0]
        cause = next(
            (hint for pattern, hint in _SYNTAX_HINTS.items() if re.search(pattern, code)), cause
        )
    return f"line {number}, {line.strip()[:60]!r}: {cause}"


def _normalize_table(table: dict[str, Any], path: Path) -> dict[str, Any]:
    normalized: dict[str, Any] = {}
    for raw_key, value in table.items():
        key = re.sub(r"[-\s]+", "_", raw_key.strip().lower())
        if key in normalized:
            raise SeakenError(f"{path}: {key} is given twice")
        if isinstance(value, bool):
            raise SeakenError(f"{path}: {key} takes a number or text, not true or false")
        if isinstance(value, str) and _DECIMAL_COMMA.fullmatch(value) and key != "id":
            if re.search(r"^\s*[1-9],\d{3}\s*$", value) and key.endswith("_m"):
                raise SeakenError(f"{path}: {key} = {value!r} is ambiguous. Remove the comma")
            value = value.replace(",", ".")
        normalized[key] = _normalize_table(value, path) if isinstance(value, dict) else value
    return normalized


def _get_table_model(model: type[BaseModel], location: list[str]) -> type[BaseModel]:
    for key in location:
        annotation = model.model_fields[key].annotation
        model = next(iter(get_args(annotation)), annotation)  # type: ignore[assignment]
    return model


def _suggest_key(location: list[str], table: type[BaseModel], model: type[BaseModel]) -> str:
    if len(location) > 1 and location[-1] in model.model_fields:
        return f" (move it above the line [{location[0]}])"
    keys = list(table.model_fields)
    similar = [key for key in keys if location[-1].startswith(key)]
    similar += difflib.get_close_matches(location[-1], keys, 1, 0.5)
    return f" (did you mean {similar[0]}?)" if similar else f" (the keys are {', '.join(keys)})"
