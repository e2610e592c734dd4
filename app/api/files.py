"""Routes that serve files of the installed packages."""

from collections.abc import Iterable, Mapping
from mimetypes import guess_file_type
from pathlib import Path

from fastapi import Response

from app.api.access import Routes


def add_file(
    router: Routes, path: str, file: Path, headers: Mapping[str, str] | None = None
) -> None:
    """The file is read once, so no request names a file or holds one open."""
    content, (media_type, _) = file.read_bytes(), guess_file_type(file)

    @router.get(path, include_in_schema=False)
    async def send_file() -> Response:
        return Response(content, headers=headers, media_type=media_type)


def add_files(router: Routes, prefix: str, files: Iterable[Path]) -> None:
    for file in files:
        add_file(router, f"{prefix}/{file.name}", file)
