"""Labels out and in again in every format, the images apart: time and memory, on nir-22k or on copies of it."""

import shutil
import tempfile
from pathlib import Path

from annotator.formats import WRITABLE
from benchmarks.commands import multiplied
from benchmarks.rig import arguments, import_frames, show, timed, workspace


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--times", type=int, default=1, help="copies of the data set")
    parser.add_argument("--formats", nargs="+", default=WRITABLE)
    options = parser.parse_args()
    with workspace() as root, tempfile.TemporaryDirectory() as folder:
        scratch, source = Path(folder), options.data / "nir-22k.zip"
        source = multiplied(source, options.times, scratch / "larger.zip") if options.times > 1 else source
        import_frames(root, source)
        shutil.copy(database := root / ".annotator/annotator.db", bare := scratch / "bare.db")
        show({"import_with_images": timed("annotator", "import", source, "--dataset", "set", cwd=root)})
        exports = {}
        for name in options.formats:
            command = "annotator", "export", scratch / name, "--dataset", "set", "--format", name, "--no-images"
            exports[name] = timed(*command, cwd=root)
        for name in options.formats:
            shutil.copy(bare, database)
            imported = timed("annotator", "import", scratch / name, "--dataset", "set", cwd=root)
            show({"format": name, "out": exports[name], "in": imported})


if __name__ == "__main__":
    main()
