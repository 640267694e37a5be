"""The files that an import does not read. Each is counted with its reason, or refused if it seems to hold labels."""

import posixpath
import re
from collections import Counter, deque
from collections.abc import Mapping, Sequence

from annotator.errors import UserError, at
from annotator.formats import FORMATS, LABEL_SUFFIXES, reader_of
from annotator.formats.archives import MEDIA_SUFFIXES, Archive, is_derived
from annotator.formats.not_imported import NotImported
from annotator.formats.reading import HEAD_BYTES, LabelFile
from annotator.importing.options import Options
from annotator.importing.recognition import head_of, stem_of

Why = tuple[str, str]  # a reason and its remedy

_BY_PRODUCT = "its tool made it from other files", "If it is wanted, import it by itself"
_ON_REQUEST = (
    "it is a project's video, or the analysis of one",
    "To take its frames too, give --every N, --range or --most-different N",
)
_NO_FRAME = "it is a mask or a copy of a frame, and no label names it", "If it is a frame, import it by itself"
_SPREADSHEET = "a workbook cannot be read", 'If it holds labels, save it as "CSV UTF-8"'
_PACKED = "what is packed inside a folder or a zip is not unpacked", "Unpack it, or import a zip by itself"
_UNKNOWN_FORMAT = "it is in no format that is known", "If it holds labels, import it by itself to see what is wrong"
_EMPTY = "it is empty", "If it should hold labels, copy or export it again"
_UNKNOWN_TYPE = "it is no image, video or label file of a known type", "If it holds frames or labels, convert it"
_BY_SUFFIX = dict.fromkeys((".xlsx", ".xls", ".ods"), _SPREADSHEET)
_BY_SUFFIX |= dict.fromkeys((".zip", ".tar", ".gz", ".tgz", ".7z", ".rar"), _PACKED)
_LOOKED_INTO = 50  # files of a suffix

_COMPANIONS = re.compile(
    r"(^|/)(README\.txt|[^/]*\.ya?ml|classes\.txt|obj\.names|config\.xml)$"
    r"|(validity_pupil|validity_iris|iris_eli|eye_movements)\.txt$"  # which TEyeD's pupils are read with
    r"|_meta\.pickle$"  # which has the crop of DeepLabCut's analysis
)
# What tools call their label files, and what only those have in them, by the format.
_NAMES = {
    "deeplabcut": r"CollectedData[^/]*\.(csv|h5)|[^/]+(DLC|DeepCut)_[^/]*shuffle[^/]*\.(csv|h5)",
    "coco": r"[^/]*\.coco\.json|(instances|person_keypoints)_[^/]*\.json",
    "gi4e": r"image_labels\.txt",
    "muct": r"muct76(-opencv)?\.csv",
}
_MARKS = {
    "deeplabcut": (".csv", rb"(?im)^\W*(scorer\W.*[\r\n]+\W*(individuals|coords)|bodyparts)\W*[,;\t]"),
    "coco": (".json", rb'"(segmentation|category_id)"\s*:'),
    "label-studio": (".json", rb'"from_name"\s*:'),
    "labelme": (".json", rb'"(imagePath|shape_type)"\s*:'),
    "via": (".json", rb'"shape_attributes"\s*:'),
    "cvat": (".xml", rb"<annotations\b"),
}
_LABEL_NAME = re.compile(r"(?i)(.*[_ -])?(annotations?|labels?)\.(json|xml|csv|tsv)")


def is_companion(name: str) -> bool:
    """Tell whether it describes label files, and so is neither a frame nor a label."""
    return bool(_COMPANIONS.search(name))


def set_aside(archive: Archive, format_name: str | None, files: list[str], wants_video: bool) -> dict[str, Why]:
    """Return the label files and media that are not to be read unless a label names them."""
    if not format_name and not any("labeled-data/" in name for name in archive.media):
        return {}
    reader = reader_of(format_name or "deeplabcut")  # A project may have no labels yet.
    waiting = () if wants_video else reader.on_request(files, archive.media)
    return dict.fromkeys(waiting, _ON_REQUEST) | dict.fromkeys(reader.by_products(files, archive.media), _BY_PRODUCT)


def count_unread(
    archive: Archive,
    names: Sequence[str],
    aside: Mapping[str, Why],
    options: Options,
    account: NotImported,
    skipped: list[str] | None,
) -> None:
    """Count these files, but refuse one that seems to hold labels that are wanted."""
    stems = set(map(stem_of, archive.media)) if names else set()
    looked_into, last = Counter[str](), dict[str, Why]()
    for name in (name for name in names if not is_companion(name)):
        suffix = posixpath.splitext(name)[1].lower()
        if name in aside or is_derived(name):
            why = aside.get(name, _BY_PRODUCT)
        elif suffix not in LABEL_SUFFIXES:
            why = _NO_FRAME if suffix in MEDIA_SUFFIXES else _BY_SUFFIX.get(suffix, _UNKNOWN_TYPE)
        elif looked_into[suffix] >= _LOOKED_INTO and not _format_by_name(name):
            why = last.get(suffix, _UNKNOWN_FORMAT)
        else:
            looked_into[suffix] += 1
            head = head_of(archive, name)
            if other := _format_by_content(name, head):
                why = f"it has labels as {other}, and others were read", "To take these too, import them by themselves"
            elif not options.frames_only and (fault := _fault(archive, name, head, stems, options.format)):
                with at(archive.place(name), skipped):
                    raise UserError(f"{fault}. To import the rest without it, give --skip-bad")
                continue
            else:
                why = _UNKNOWN_FORMAT if head.strip() else _EMPTY
            last[suffix] = why
        account.add("file", *why, name)


def _format_by_content(name: str, head: bytes) -> str | None:
    possible = (format_name for format_name, spec in FORMATS.items() if name.lower().endswith(spec.suffixes))
    return next((format_name for format_name in possible if reader_of(format_name).recognises(name, head)), None)


def _format_by_name(name: str) -> str | None:
    own = posixpath.basename(name)
    return next((format_name for format_name, usual in _NAMES.items() if re.fullmatch(usual, own, re.IGNORECASE)), None)


def _fault(archive: Archive, name: str, head: bytes, stems: set[str], wanted: str | None) -> str | None:
    """Say what is wrong with a file that no reader recognises, if it seems to be a label file all the same."""
    stem, suffix = posixpath.splitext(posixpath.basename(name))
    suffix, text = suffix.lower(), head.replace(b"\0", b"")  # Without its zeros, UTF-16 can be searched.
    marked = (format_name for format_name, (own, mark) in _MARKS.items() if own == suffix and re.search(mark, text))
    format_name = _format_by_name(name) or next(marked, None)
    is_beside_image = stem in stems
    if suffix == ".txt" and is_beside_image and text.strip() and "labels" in name.lower().split("/")[:-1]:
        format_name = "yolo"
    is_utf16 = head.startswith((b"\xff\xfe", b"\xfe\xff"))
    ends = {".json": (b"}", b"]"), ".xml": (b">",)}.get(suffix, (b"",))
    is_cut = not text.strip() or (len(head) < HEAD_BYTES and not text.rstrip().endswith(ends))
    is_called_so = _LABEL_NAME.fullmatch(stem + suffix) or (is_beside_image and (suffix == ".json" or is_utf16))
    if wanted not in (None, format_name) or not (format_name or (is_called_so and (is_cut or is_utf16))):
        return None
    seems = f"it seems to hold labels{f' as {format_name}' if format_name else ''}"
    if is_utf16:
        return f"{seems}, but is not UTF-8 text. Save it as UTF-8"
    if is_cut:
        return f"{seems}, but is {'cut short' if text.strip() else 'empty'}. Copy or export it again"
    try:
        deque(reader_of(str(format_name)).read(LabelFile(archive, name)), maxlen=0)
    except UserError as error:
        return f"{seems}, but cannot be read: {str(error).rstrip('.')}"
    return f"{seems}, but does not begin as those do. Import it by itself, with --format {format_name}"
