"""The files that a result can be saved as. A hopeless path is refused before the work."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from evisyn.errors import InputError, Place


@dataclass(frozen=True)
class Output:
    """A file with one of `suffixes`, or a folder in which the `kept` names must not exist yet.

    The result's `method` writes it. `said` follows, with the path that was given or returned.
    """

    method: str
    help: str
    metavar: str
    suffixes: tuple[str, ...] = ()
    folder: bool = False
    kept: tuple[str, ...] = ()
    said: str = ""

    def check(self, path: Path) -> None:
        try:
            problem = self._problem(path)
        except OSError as error:
            problem = f"cannot be written ({error.strerror})."
        if problem:
            raise InputError(problem, Place(str(path)))

    def _problem(self, path: Path) -> str:
        if path.exists() and path.is_dir() != self.folder:
            return f"cannot be written: it is a {'folder' if path.is_dir() else 'file'}."
        if self.suffixes and path.suffix.lower() not in self.suffixes:
            return f"the name must end in {' or '.join(self.suffixes)}."
        for name in (name for name in self.kept if (path / name).exists()):
            return f"{name} already exists there. Choose another folder."
        if not (self.folder or path.parent.is_dir()):
            return "cannot be written: its folder does not exist."
        # Only a real attempt knows of permissions, read-only disks and limits on names.
        nearest = next(folder for folder in (path, *path.absolute().parents) if folder.is_dir())
        with TemporaryDirectory(prefix=".", dir=nearest) as trial:
            (Path(trial) / (path.name.strip(".") or "trial")).write_bytes(b"trial")
        return ""


HTML_REPORT = Output(
    "save_report",
    "Also write an HTML report.",
    "FILE.html",
    (".html", ".htm"),
    said="Report written to {}",
)
