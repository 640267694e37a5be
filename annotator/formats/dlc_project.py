"""What the files of a DeepLabCut project are, by their names, and how an analysis was cropped."""

import posixpath
import re
from collections.abc import Mapping, Sequence

from annotator.errors import UserError, at
from annotator.formats.reading import LabelFile
from annotator.media.paths import ANY_VIDEO, is_video, still_of

FOLDER = "labeled-data"
SCORER = "annotator"  # of our exports
SLASH = "__"  # DeepLabCut has one level of folders, so an export folds a deeper path into one name.
MORE = "_more"
CONFIG = "config.yaml"
_NETWORK = re.compile(r"(?:DLC|DeepCut)(?:_|\.csv|\.h5)")
ANALYSED = re.compile(f".+?{_NETWORK.pattern}")  # a video's name, then the network's
_IN_FOLDER = re.compile(rf"(.*/|){FOLDER}/[^/]+/[^/]+")
_PLOT_FOLDER = r"(^|/)(plot-poses|evaluation-results[^/]*|dlc-models[^/]*|[^/]*_labeled)/"
_PLOTS = re.compile(_PLOT_FOLDER + r"|(DLC|DeepCut)_[^/]*_(labeled|full)\.\w+$|/img\d+labeled\.png$")
_SNAPSHOT = re.compile(r"(.*shuffle)(\d{1,9})_(?:snapshot[_-](?:best[_-])?)?(\d{1,9})((?:_[a-z]+)*)")
_MACHINE_LABELS = re.compile(r"(.*/|)machinelabels(?:-iter(\d{1,9}))?\.(csv|h5)")
_AFTER_NETWORK = re.compile(r"(_(el|bx|sk|ctd)(_tr)?)?(_filtered)?\.\w+$")  # a tracker's name, and a filter's


def is_hdf(name: str) -> bool:
    return name.lower().endswith(".h5")


def is_summary(name: str) -> bool:
    """Tell whether it is a table of a skeleton's lengths or of a network's errors, which has no points."""
    return posixpath.splitext(name)[0].endswith(("_skeleton", "-results"))


def is_machine_labels(name: str) -> bool:
    return bool(_MACHINE_LABELS.fullmatch(name))


def by_products(labels: Sequence[str], media: Sequence[str]) -> set[str]:
    """Return what a project derives from its files: plots, pictures with points drawn on, and copies of labels."""
    projects = {found[1] for name in labels if "/CollectedData" in name and (found := _IN_FOLDER.fullmatch(name))}
    pooled = {name for name in labels if re.sub(r"(training-datasets/.*)?CollectedData[^/]*$", "", name) in projects}
    stems = {name: posixpath.splitext(name)[0] for name in labels}
    unfiltered = {stem.removesuffix("_filtered") for stem in stems.values() if stem.endswith("_filtered")}
    with_csv = {stem for name, stem in stems.items() if not is_hdf(name)}
    copies = {name for name, stem in stems.items() if stem in unfiltered or (is_hdf(name) and stem in with_csv)}
    plots = {*filter(_PLOTS.search, [*labels, *media]), *filter(is_summary, labels)}
    return pooled | copies | plots | _older_machine_labels(labels) | _older_analyses(stems)


def _older_analyses(stems: Mapping[str, str]) -> set[str]:
    """Return a video's analyses by any but a network's last shuffle and snapshot."""
    found = {name: each for name, stem in stems.items() if (each := _SNAPSHOT.fullmatch(stem)) and not is_summary(name)}
    ages = {name: (int(each[2]), int(each[3])) for name, each in found.items()}
    newest = {found[name][1]: ages[name] for name in sorted(found, key=ages.__getitem__)}
    return {name for name, each in found.items() if ages[name] != newest[each[1]]}


def _older_machine_labels(labels: Sequence[str]) -> set[str]:
    """Each round of refining has its own HDF5 file, and the CSV repeats the last."""
    found = list(filter(None, map(_MACHINE_LABELS.fullmatch, labels)))
    newest = {each[1]: each[0] for each in sorted(found, key=lambda each: (each[3] == "csv", int(each[2] or 0)))}
    return {each[0] for each in found} - set(newest.values())


def on_request(labels: Sequence[str], media: Sequence[str]) -> set[str]:
    """Return a project's videos and their analyses. The frames that were chosen from them are in its folders."""
    projects = tuple({found[1] for found in map(_IN_FOLDER.fullmatch, media) if found})
    videos = {name for name in media if is_video(name) and name.startswith(projects)}
    analyses = (name for name in labels if name.startswith(projects) and ANALYSED.match(posixpath.basename(name)))
    return videos | {name for name in analyses if not _IN_FOLDER.fullmatch(name)}


def video_references(table: str) -> tuple[str, ...]:
    """Return the references to a table's video. Only a file that was renamed does not name it."""
    name = posixpath.basename(table)
    # The video's name may have DLC in it, and so may the project's.
    videos = tuple(f"{name[: found.start()]}.*" for found in _NETWORK.finditer(name) if found.start())
    return videos or (f"{posixpath.splitext(name)[0]}.*", ANY_VIDEO)


def image_references(path: str) -> tuple[str, ...]:
    """Return the references to an image. Every video's folder has the same names, so a name alone is none."""
    above, _, name = path.rpartition("/")
    folder = above.rpartition("/")[2]
    references = path, posixpath.join(folder, name)
    if SLASH not in folder:
        return references
    unfolded = folder.removesuffix(MORE).replace(SLASH, "/")
    return posixpath.join(posixpath.dirname(unfolded) if still_of(name) else unfolded, name), *references


def crop_origin(file: LabelFile) -> tuple[float, float]:
    """Return the pixel of the video from which an analysis counts.

    The analysis's own record is asked first, since the project's settings may have changed since.
    """
    archive, network = file.archive, _AFTER_NETWORK.sub("", file.name)
    for record in (f"{network}_meta.pickle", f"{network}includingmetadata.pickle"):
        if archive.size(record) is not None:
            with at(record):
                return _recorded_origin(archive.read(record))
    # The folder videos/, or a file in it, may be imported without the project around it.
    if config := archive.nearest(file.folder, (CONFIG,)) or archive.nearest("", (f"../{CONFIG}",)):
        with at(config[0]):
            return _configured_origin(config[1])
    return 0, 0


def _recorded_origin(pickled: bytes) -> tuple[float, float]:
    from annotator.formats.pickles import plain_values

    values, key = plain_values(pickled), "cropping_parameters"
    match values[values.index(key) + 1 :][:4] if key in values else [0, 0, 0, 0]:
        case [int() | float() as left, int() | float(), int() | float() as top, int() | float()]:
            return left, top
    raise UserError(f"its {key} are not four plain numbers. Remove the file, and give the crop in {CONFIG}")


def _configured_origin(content: bytes) -> tuple[float, float]:
    from annotator.formats.json_items import Record  # Pydantic's models are slow to make, and labels need none.

    class Config(Record):
        cropping: bool | None = None
        x1: float | None = None
        y1: float | None = None

    if not (config := Config.read_yaml(content)).cropping:
        return 0, 0
    if config.x1 is None or config.y1 is None:
        raise UserError("cropping is true, but x1 or y1 is missing, so it is not known where the points lie")
    return config.x1, config.y1
