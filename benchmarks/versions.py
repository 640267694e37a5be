"""What versions cost: snapshots after small changes, sharing beside loose files under `dvc add`, and restoring."""

import filecmp
import shutil
import tempfile
import zipfile
from pathlib import Path

from benchmarks.rig import Json, arguments, served, show, timed, workspace


def size_of(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def snapshot(root: Path) -> Json:
    before = size_of(root / ".dvc/cache")
    seconds = timed("dvc", "repro", "snapshot", cwd=root)["seconds"]
    return {"seconds": seconds, "cached_bytes": size_of(root / ".dvc/cache") - before}


def shared(root: Path, scratch: Path, *adding: str) -> Json:
    """Time adding, pushing and pulling, and leave the pulled clone in `scratch`."""
    timed("dvc", "remote", "add", "--default", "store", scratch / "store", cwd=root)
    times = {"add": timed("dvc", *adding, cwd=root), "push": timed("dvc", "push", cwd=root)}
    timed("git", "add", "--all", cwd=root)
    timed("git", "-c", "user.name=lab", "-c", "user.email=", "commit", "--quiet", "--message", "Share", cwd=root)
    timed("git", "clone", "--quiet", root, scratch / "clone")
    times["pull"] = timed("dvc", "pull", "--allow-missing", cwd=scratch / "clone")
    seconds = {step: time["seconds"] for step, time in times.items()}
    return seconds | {"all": round(sum(seconds.values()), 2)}


def main() -> None:
    data = arguments(__doc__).parse_args().data
    with workspace() as root, tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        timed("annotator", "import", data / "nir-22k.zip", "--dataset", "set", cwd=root)
        timed("annotator", "export", scratch / "first", "--dataset", "set", cwd=root)
        show({"snapshot": shared(root, scratch / "packed", "repro", "snapshot")})
        show({"restore": timed("annotator", "restore", cwd=scratch / "packed/clone")})
        timed("annotator", "export", scratch / "second", "--dataset", "set", cwd=scratch / "packed/clone")
        show({"same_export": filecmp.cmp(scratch / "first/labels.csv", scratch / "second/labels.csv", shallow=False)})

        with workspace() as loose:
            (loose / ".gitignore").write_text("/.annotator\n")
            (loose / "dvc.yaml").unlink()
            shutil.copytree(scratch / "first", loose / "frames")
            show({"loose_files": shared(loose, scratch / "loose", "add", "frames")})

        with served(root, "--no-worker") as client:
            for number in range(100):
                frame = client.call(f"/api/datasets/set/frames/{1 + 223 * number}")
                ellipse = {"cx": 30 + number / 7, "cy": 30, "rx": 9, "ry": 8, "angle": 0}
                client.save(frame, {"state": "open", "ellipse": ellipse})
        show({"after_100_corrections": snapshot(root)})

        (new := scratch / "new").mkdir()
        with zipfile.ZipFile(data / "nir-22k.zip") as archive:
            names = [name for name in archive.namelist() if "/images/" in name and not name.endswith("/")]
            for number, name in enumerate(names[:: len(names) // 500][:500]):
                (new / f"new-{number}{Path(name).suffix}").write_bytes(archive.read(name) + b"\0")
        timed("annotator", "import", new, "--dataset", "set", cwd=root)
        show({"after_500_frames": snapshot(root) | {"their_bytes": size_of(new)}})


if __name__ == "__main__":
    main()
