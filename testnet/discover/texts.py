"""Real text to post and to search for, and its embeddings."""

import hashlib
import re
import sysconfig
from importlib.util import find_spec
from pathlib import Path
from random import Random

import numpy as np
import platformdirs

from overlay.discover.model import REVISION, Model, download
from recsys.describers.vectors import Floats
from recsys.errors import UserError
from recsys.evaluation.progress import with_progress

BUILT_IN = (
    "sentences from the docstrings of the installed Python, NumPy, SciPy, Matplotlib and other libraries"
)
_LIBRARIES = ("numpy", "scipy", "matplotlib", "numba", "libp2p", "trio", "rich", "PIL", "onnxruntime")
_DOCSTRING = re.compile(r'"""(.*?)"""', re.DOTALL)
_SENTENCE_END = re.compile(r"(?<=[.?!])\s+|\n\s*\n|\n\s*-+\n| : .*\n")
_PROSE = re.compile(r"[A-Z][\w ,;:'`()-]{30,280}\.")


def built_in() -> list[str]:
    """Text that every installation has, so that the command needs no file."""
    standard = Path(sysconfig.get_path("stdlib"))
    files = [file for file in standard.rglob("*.py") if not {"site-packages", "test"} & set(file.parts)]
    for name in _LIBRARIES:
        if (spec := find_spec(name)) and spec.origin:
            files += Path(spec.origin).parent.rglob("*.py")
    sentences = (
        " ".join(sentence.split())
        for file in files
        for docstring in _DOCSTRING.findall(file.read_text(encoding="utf-8", errors="replace"))
        for sentence in _SENTENCE_END.split(docstring)
    )
    return [sentence for sentence in sentences if _PROSE.fullmatch(sentence)]


def read(file: Path) -> list[str]:
    """One text a line."""
    try:
        text = file.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise UserError(f"{file} is not UTF-8 text. Save it as UTF-8, with one post a line.")
    return [" ".join(line.split()) for line in text.split("\n") if line.strip()]


def draw(texts: list[str], count: int, seed: int) -> list[str]:
    """A sample without repeats. The model ignores case, and a repeat would be too easy to find."""
    distinct = sorted({text.lower(): text for text in sorted(texts)}.values())
    if len(distinct) < count:
        raise UserError(
            f"This run needs {count:,} different texts, and there are {len(distinct):,}. "
            "Ask for fewer --hosts or --queries, or give a longer file with --texts."
        )
    return Random(seed).sample(distinct, count)


def embed(texts: list[str], model_folder: Path | None) -> Floats:
    """Kept in the user's cache folder, since 38,000 texts take most of a minute."""
    digest = hashlib.sha256("\n".join([str(model_folder or REVISION), *texts]).encode()).hexdigest()[:24]
    file = platformdirs.user_cache_path("p2pcf-overlay", ensure_exists=True) / f"embeddings-{digest}.npy"
    if not file.exists():
        model = Model(model_folder or download())
        vectors = np.concatenate([model.embed([text]) for text in with_progress(texts, "Embedding")])
        unfinished = file.with_suffix(".part.npy")
        np.save(unfinished, vectors)
        unfinished.replace(file)
    cached: Floats = np.load(file)
    return cached
