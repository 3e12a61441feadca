"""Finding a saved model: by shipped name, in a folder, or on the Hugging Face Hub."""

import difflib
import os
import re
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path

from .._errors import InputError, TemporalFastWarning

MANIFEST = "config.json"
SHIPPED = Path(__file__).parent.parent / "pretrained"
_HUB_ID = re.compile(r"(?P<id>[A-Za-z0-9][\w.-]*/\w[\w.-]*)(@(?P<revision>[\w./-]+))?")
_HUB_PREFIX = "hf://"
_USUAL_FOLDER = re.compile(
    r"((my|saved|trained|pretrained|word)[-_]?)?(model|out|output|data|dataset|run|result|weight"
    r"|checkpoint|ckpt|experiment|artifact|vector|embedding|encoder|dater|annotator|pretrained"
    r"|saved|trained|glove|build|dist|tmp|temp|cache|work|download|log)s?[-_]?\d*",
    re.IGNORECASE,
)
_FILE_SUFFIX = re.compile(
    r".*\.(txt|vec|bin|gz|xz|bz2|zip|tar|tgz|jsonl?|[ct]sv|np[yz]|pth?|pkl|ckpt|model|kv|safetensors"
    r"|onnx|h5|tfc|parquet|checkpoints)",
    re.IGNORECASE,
)


def shipped_names() -> list[str]:
    """The names of the models that come with the package."""
    return sorted(manifest.parent.name for manifest in SHIPPED.glob(f"*/{MANIFEST}"))


def resolve_model(source: str | os.PathLike[str]) -> Path:
    """The folder of a shipped name, a path, or a Hub id (`owner/name`, or `owner/name@revision`).

    A string is taken for a Hub id only if it starts with `hf://` or looks like no path here.
    """
    if isinstance(source, str) and source in shipped_names():
        if Path(source, MANIFEST).is_file() and not Path(source).samefile(SHIPPED / source):
            message = f"using the shipped model {source}; write ./{source} for the folder here"
            warnings.warn(message, TemporalFastWarning, stacklevel=2)
        return SHIPPED / source
    path = Path(os.path.expanduser(source))
    if path.is_dir() and source != "":
        return path
    if path.is_file():
        raise InputError(f"{source}: a model is a folder, and this is a file")
    if isinstance(source, str) and is_hub_id(source):
        return download(source)
    shipped = ", ".join(shipped_names()) or "none"
    raise InputError(f"{source}: no such model folder (the shipped models are: {shipped})")


def is_hub_id(source: str) -> bool:
    """Whether this has the form of a Hub id, and starts with `hf://` or looks like no path here."""
    if not _HUB_ID.fullmatch(source.removeprefix(_HUB_PREFIX)):
        return False
    return source.startswith(_HUB_PREFIX) or not _looks_local(Path(os.path.expanduser(source)))


def _looks_local(path: Path) -> bool:
    """Whether `path` is named as files and folders are, or is close to a folder here."""
    if _USUAL_FOLDER.fullmatch(path.parts[0]) or _FILE_SUFFIX.fullmatch(path.name):
        return True
    folders = [name for name in os.listdir() if os.path.isdir(name)]
    is_inside_another = any(os.path.isdir(Path(name, path.name)) for name in folders)
    return is_inside_another or bool(difflib.get_close_matches(path.parts[0], folders, cutoff=0.8))


def download(source: str, patterns: Sequence[str] = ("*.json", "*.safetensors")) -> Path:
    """The cached folder of a Hub id. Only files that match are fetched, and none is code."""
    import huggingface_hub

    repository, _, revision = source.removeprefix(_HUB_PREFIX).partition("@")
    print(f"Fetching {repository} from the Hugging Face Hub", file=sys.stderr, flush=True)
    try:
        folder = huggingface_hub.snapshot_download(
            repository, revision=revision or None, allow_patterns=list(patterns)
        )
    except Exception as error:  # The client's errors share no base class across its versions.
        cause = (str(error).strip().splitlines() or [type(error).__name__])[0]
        raise InputError(
            f"{repository}: no such folder, and no such model came from the Hugging Face Hub "
            f"({cause})"
        ) from error
    return Path(folder)
