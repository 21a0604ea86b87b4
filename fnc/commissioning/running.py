"""A generated folder's control sketch, as `monitor` and a closed-loop `record` need to know it."""

from dataclasses import dataclass
from pathlib import Path

from fnc.base.checksums import digest
from fnc.base.errors import InputError
from fnc.base.files import MEGABYTE, read_bytes
from fnc.base.notes import tell
from fnc.commissioning.boards import Sketch
from fnc.commissioning.session import Line, Session
from fnc.compiler.library.contents import MODEL_FILE
from fnc.compiler.library.ecosystems import BAUD, CONTROL, LINK_FILE, USUAL_PERIOD_S, pinout_of
from fnc.compiler.library.knobs import knobs_of, model_hash
from fnc.compiler.library.manifest import FILE_NAME as MANIFEST
from fnc.compiler.library.manifest import Manifest, read_manifest
from fnc.compiler.library.pins import Pin
from fnc.formats import load
from fnc.models.dynamic.knobs import Knob
from fnc.project import FILE_NAME


@dataclass(frozen=True)
class Built:
    folder: Path
    project: Path | None  # the fnc.toml that it was built from
    manifest: Manifest
    sketch: Sketch
    model: int
    knobs: tuple[Knob, ...]

    @property
    def pins(self) -> list[Pin]:
        """In the order of a sample's values."""
        return [*self.sketch.pinout.inputs, *self.sketch.pinout.outputs]

    def session(self, line: Line) -> Session:
        session = Session(line, self.model, len(self.pins))
        session.greet(f"{self.folder / CONTROL}", "upload that, or give --upload")
        return session


def read_built(source: Path, to_upload: bool = False) -> Built:
    """`source` is a generated folder, or a project that has been built."""
    file = source if source.suffix.lower() == ".toml" else source / FILE_NAME
    is_project = file.is_file() and not (source / MANIFEST).exists()
    folder = file.parent / "build" if is_project else source
    if is_project and not (folder / MANIFEST).exists():
        raise InputError(f"{folder}: there is no build yet; run 'fnc build {source}'")
    manifest = read_manifest(folder)
    if not (folder / CONTROL / LINK_FILE).is_file():
        raise InputError(f"{folder}: its sketch has no link to fnc; generate the folder again")
    if not is_project:
        file = folder.absolute().parent / FILE_NAME
    made_from = manifest.evidence.made_from if manifest.evidence else {}
    project = file if file.is_file() and (is_project or file.name in made_from) else None
    if project and made_from.get(file.name) != digest(read_bytes(file, MEGABYTE)):
        if to_upload:  # its pins or its window may no longer be those that the user has in mind
            raise InputError(f"{file} has changed since {folder} was built; build it again first")
        tell([f"{file} has changed since {folder} was built, and the board runs what was built"])
    model = load(folder / MODEL_FILE)
    paths = (path for path in sorted((folder / CONTROL).iterdir()) if path.is_file())
    files = {path.name: read_bytes(path, 16 * MEGABYTE) for path in paths}
    period = manifest.period_s or USUAL_PERIOD_S
    sketch = Sketch(Path(CONTROL).name, files, pinout_of(model, manifest), period, BAUD, (folder,))
    return Built(folder, project, manifest, sketch, model_hash(model), knobs_of(model))
