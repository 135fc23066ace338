"""Where weights come from: the package itself, ASD_MODEL_DIR, or one checked download."""

import os
from dataclasses import dataclass
from pathlib import Path

from asdcli.core.errors import ModelError
from asdcli.core.files import sha256

_PACKAGE = Path(__file__).parent.parent


def bundled(name: str) -> Path:
    """A file of weights/, which a wheel holds inside the package and a checkout beside it."""
    for folder in (_PACKAGE / "weights", _PACKAGE.parent / "weights"):
        if (folder / name).is_file():
            return folder / name
    raise ModelError(f"{name} is missing from this installation. Install asdcli again.")


@dataclass(frozen=True, slots=True)
class Download:
    """A file that its authors publish."""

    name: str
    url: str
    sha256: str

    def find(self) -> Path | None:
        """The local copy, unchecked, if there is one."""
        folders = [Path(given)] if (given := os.environ.get("ASD_MODEL_DIR")) else []
        paths = (folder / self.name for folder in (*folders, cache_folder()))
        return next((path for path in paths if path.is_file()), None)

    def fetch(self) -> Path:
        """The local copy, checked, and downloaded first if need be."""
        if path := self.find():
            if sha256(path) != self.sha256:
                raise ModelError(
                    f"{path} is not the published file (its SHA-256 differs). "
                    f"Replace it with {self.url}"
                )
            return path
        import pooch

        pooch.get_logger().setLevel("WARNING")
        try:
            # Pooch checks the hash in a temporary file and only then moves it into place.
            return Path(pooch.retrieve(self.url, self.sha256, fname=self.name, path=cache_folder()))
        except (OSError, ValueError) as error:
            cause = "its SHA-256 differs" if "SHA256" in str(error) else type(error).__name__
            raise ModelError(
                f"Cannot download {self.name} ({cause}). Save {self.url} as "
                f"{cache_folder() / self.name}, or under that name in the folder ASD_MODEL_DIR."
            ) from error


def cache_folder() -> Path:
    from platformdirs import user_cache_path

    return user_cache_path("asdcli")
