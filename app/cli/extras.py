"""Saying how to install an optional part, before any work is done without it."""

import json
import shlex
from importlib.util import find_spec
from urllib.parse import unquote, urlparse

from model_store.errors import NextclickError

# Each module that a kind of work needs, and the extra that brings it.
RUNTIME = {"onnxruntime": "cpu"}
READER = dict.fromkeys(["duckdb", "python_calamine"], "train")
TRAINER = (
    RUNTIME | READER | dict.fromkeys(["torch", "onnx", "safetensors", "scipy", "jinja2"], "train")
)


def require(modules: dict[str, str]) -> None:
    if extras := sorted({extra for module, extra in modules.items() if not find_spec(module)}):
        gpu = " (gpu in place of cpu for a CUDA card)" if "cpu" in extras else ""
        raise NextclickError(
            f"This command needs an extra that is not installed{gpu}: "
            + _install_command(",".join(extras))
        )


def _install_command(extras: str) -> str:
    """nextclick is not on PyPI, so the command names the place that it was installed from."""
    from importlib.metadata import distribution

    origin = json.loads(distribution("nextclick").read_text("direct_url.json") or "{}")
    if "vcs_info" in origin:
        vcs = origin["vcs_info"]
        target = f"nextclick[{extras}] @ {vcs['vcs']}+{origin['url']}@{vcs['commit_id']}"
    elif origin.get("url", "").startswith("file:"):
        target = f"{unquote(urlparse(origin['url']).path)}[{extras}]"
    elif origin:
        target = f"nextclick[{extras}] @ {origin['url']}"
    else:
        target = f"path/to/nextclick[{extras}]"
    editable = "-e " if origin.get("dir_info", {}).get("editable") else ""
    pip = "pip" if find_spec("pip") else "uv pip"  # uv makes environments without pip.
    return f"{pip} install {editable}{shlex.quote(target)}"
