"""What can be an id, whether it comes from a request or from a file."""

MAX_ID_LENGTH = 256

PLACEHOLDER = (
    r"NULL|null|\\N|NaN|nan|N/A|n/a|undefined|\[object \w+\]|\(not set\)"
    r"|#N/A|#(?:REF|VALUE|DIV/0)!|#NAME\?"
)
"""What databases, scripts and spreadsheets write where a value is missing.

A pattern for the whole text, in the syntax that Python, pydantic and DuckDB share.
"""
