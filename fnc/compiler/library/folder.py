"""Writing a generated folder without losing anyone's work, and reading one back."""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from os.path import lexists
from pathlib import Path

import numpy as np

from fnc.base.checksums import digest, is_edited
from fnc.base.errors import InputError
from fnc.base.filenames import names_in
from fnc.base.files import MEGABYTE, read_bytes, require_creatable, uninterrupted, write_files
from fnc.base.names import unused
from fnc.compiler.ir.intervals import ProofError
from fnc.compiler.ir.proof import prove
from fnc.compiler.ir.storage import decode
from fnc.compiler.library.contents import DATA_FILE, MODEL_FILE, PLAN_FILE, PROGRAM_FILE, Library
from fnc.compiler.library.manifest import FILE_NAME, Manifest, read_manifest
from fnc.compiler.library.plans import rederived
from fnc.compiler.lower.interface import Lowered
from fnc.formats import load

LARGEST_FILE = 64 * MEGABYTE  # far beyond the tables of any chip


def write_folder(folder: Path, manifest: Manifest, files: Mapping[str, str | bytes]) -> list[str]:
    """Replace what fnc wrote before, and nothing else. Returns notes on edited files set aside."""
    return _write(folder, manifest, files, {})


def add_files(folder: Path, files: Mapping[str, bytes]) -> list[str]:
    """Put more files in a generated folder. They last until it is generated again."""
    manifest = read_manifest(folder)
    others = {path: known for path, known in manifest.files.items() if path not in files}
    return _write(folder, manifest, files, others)


@uninterrupted()  # a stale file that outlived its listing would pass for the user's
def _write(
    folder: Path, manifest: Manifest, files: Mapping[str, str | bytes], untouched: dict[str, str]
) -> list[str]:
    contents = {
        path: text.encode() if isinstance(text, str) else text for path, text in files.items()
    }
    before = written_before(folder, contents)
    present = {
        path: read_bytes(folder / path, LARGEST_FILE)
        for path in sorted(before.keys() - untouched.keys())
        if (folder / path).exists() and not (folder / path).is_symlink()
    }
    edited = {
        path: content
        for path, content in present.items()
        if digest(content) != before[path] and content != contents.get(path)
    }
    if before and is_edited(listing := read_bytes(folder / FILE_NAME, LARGEST_FILE)):
        edited[FILE_NAME] = listing
    writes: dict[Path, bytes] = {}
    notes = []
    for path, content in edited.items():
        kept = {file.name for file in (*folder.glob("edited/*"), *writes)}
        copy = folder / "edited" / unused(f"{Path(path).name}.old", kept)
        writes[copy] = content
        notes.append(f"{folder / path} had been edited; your version is kept as {copy}")
    writes |= {folder / path: content for path, content in contents.items()}
    links = {path: known for path, known in before.items() if (folder / path).is_symlink()}
    digests = links | untouched | {path: digest(content) for path, content in contents.items()}
    listed = manifest.replace(files=dict(sorted(digests.items())))
    write_files(writes | {folder / FILE_NAME: listed.text().encode()})
    for path in present.keys() - contents.keys():
        (folder / path).unlink()
        for parent in Path(path).parents[:-1]:
            with suppress(OSError):  # it still holds something
                (folder / parent).rmdir()
    return notes


def written_before(folder: Path, paths: Iterable[str] = ()) -> dict[str, str]:
    """The files that fnc has written in a folder. Raises if it must not write `paths` there."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: this is a file, not a folder")
    require_creatable(folder / FILE_NAME)
    before = _listed(folder)
    for path in paths:
        file = folder / path
        if lexists(file) and path not in before:
            raise InputError(f"{file}: fnc did not write this file, so it will not replace it")
        # A link may lead out of the folder, where fnc changes nothing but its own work.
        if file.is_symlink() and not (
            file.is_file() and digest(read_bytes(file, LARGEST_FILE)) == before[path]
        ):
            raise InputError(
                f"{file}: this is a link, and what it names is not as fnc wrote it; "
                "remove the link, or choose another folder"
            )
    return before


def is_as_printed(folder: Path, name: str) -> bool:
    """Whether the C and the program are as fnc wrote them, so that a proof of one is of both."""
    listed, paths = _listed(folder), (PROGRAM_FILE, *names_in(folder, name).paths)
    is_kept = all(listed.get(p) == digest(read_bytes(folder / p, LARGEST_FILE)) for p in paths)
    return is_kept and not added_sources(folder)


def added_sources(folder: Path) -> list[str]:
    """Files in src/ that fnc did not write. One may stand in for a header, or be built with it."""
    files = (file for file in (folder / "src").rglob("[!.]*") if file.is_file())
    return sorted({file.relative_to(folder).as_posix() for file in files} - _listed(folder).keys())


def _listed(folder: Path) -> dict[str, str]:
    if not lexists(folder / FILE_NAME):
        return {}
    try:
        return read_manifest(folder).files
    except InputError as error:
        raise InputError(f"{error}; fnc will not replace a folder that it cannot read") from None


def read_folder(folder: Path) -> Library:
    """The program is proved again, since the files may have changed."""
    manifest = read_manifest(folder)
    for file in (folder / path for path in names_in(folder, manifest.name).paths):
        if not file.is_file():
            raise InputError(f"{file}: the file is missing; generate the folder again")
    model, file = load(folder / MODEL_FILE), folder / PROGRAM_FILE
    content = read_bytes(file, LARGEST_FILE)
    try:
        program = decode(json.loads(content))
        proof = prove(program)
        counts = [len(program.stored("in")), len(program.stored("out"))]
        for described in (manifest, model):
            if counts != [len(described.inputs), len(described.outputs)]:
                raise ValueError("its ports are not those of the model and the manifest")
        file, rows = folder / DATA_FILE, []
        if file.exists():
            rows = json.loads(read_bytes(file, LARGEST_FILE))
        data = np.array(rows, np.int32).reshape(len(rows), counts[0]).astype(np.int64)
    except (ProofError, ValueError, LookupError, TypeError, AttributeError, OverflowError) as error:
        raise InputError(f"{file}: damaged ({error}); generate the folder again") from None
    lowered = Lowered(program, manifest.inputs, manifest.outputs)
    if (file := folder / PLAN_FILE).exists():
        lowered = rederived(read_bytes(file, LARGEST_FILE), model, lowered)
    return Library(manifest, model, lowered, proof, data)
