"""The first step of an import: lists the images, reads the label files, and files each annotation under its image."""

import posixpath
from collections.abc import Sequence
from pathlib import PurePosixPath

from annotator.errors import UserError, at
from annotator.formats import FORMATS, reader_of, table
from annotator.formats.archives import Archive
from annotator.formats.classes import ClassMeanings
from annotator.formats.mapping import NameMap
from annotator.formats.mask_layout import count_unread_masks, set_masks_aside
from annotator.formats.not_imported import NotImported
from annotator.formats.pupil_core import own_files, scene_videos
from annotator.formats.reading import ImageAnnotation, LabelFile
from annotator.formats.timestamps import clock_beside
from annotator.importing.catalog import Catalog, Media
from annotator.importing.census import ClassCensus
from annotator.importing.commit import ImportResult
from annotator.importing.folders import FolderChooser, KnownPictures
from annotator.importing.matching import ImageFinder
from annotator.importing.options import Options
from annotator.importing.recognition import frame_lists, label_files
from annotator.importing.unread import count_unread, is_companion, set_aside
from annotator.media.paths import ANY_VIDEO, is_video, region_of, still_of
from annotator.media.store import FrameStore
from annotator.progress import Progress
from annotator.wording import listed

_MOST_LISTED = 40
_NO_IMAGE = "its image is not there, as is usual in this format", "If it should be, import it along with the labels"
_BESIDE = "it is a note beside the zip's only folder", "If it holds labels, unpack the zip and import that"
_SCENE = "it is the scene camera's video", "If it shows an eye, import it by itself"
_RECORDERS_OWN = "it is Pupil Capture's own data", "Nothing is needed"
_NO_LABELS = "it holds no labels", "If it should, name its format with --format"


class Scan:
    def __init__(self, catalog: Catalog, options: Options, result: ImportResult, progress: Progress) -> None:
        self._mapping = NameMap(options.mapping)
        self._census = ClassCensus()
        self._named: set[str] = set()  # the images and masks of the present archive that its labels name
        self._catalog, self._options, self._result, self._progress = catalog, options, result, progress
        self._skipped = result.faults if options.skip_bad else None

    def run(self, archives: Sequence[Archive], known: KnownPictures, store: FrameStore, folders: FolderChooser) -> None:
        for archive in archives:
            self._set_recorders_files_aside(archive)
            set_masks_aside(archive)
        labels = [label_files(archive, self._options.format, self._mapping) for archive in archives]
        placements = folders.placements(archives, [bool(files) for _, files in labels])
        finders = []
        for number, (archive, (format_name, files)) in enumerate(zip(archives, labels, strict=True)):
            if not files and not archive.media:
                count_unread(archive, archive.names, {}, self._options, unread := NotImported(), None)
                causes = "".join(f". {group.place}: {group.reason}. {group.remedy}" for group in unread)
                raise UserError(f"{archive.path}: it holds no images and no labels{causes}")
            finders.append(finder := ImageFinder(self._catalog, archive, number, placements[number], known, store))
            finder.offer_media()
            if format_name not in (None, "table") and not frame_lists(archive):
                finder.restore_known_paths()
        for finder, (format_name, files) in zip(finders, labels, strict=True):
            self._read_archive(finder, format_name, files)
        self._check_exportable()

    def meanings(self) -> ClassMeanings:
        """Return what the classes that were read stand for."""
        meanings = self._census.interpret(self._options.class_name, self._mapping, self._result)
        if (unfitted := self._mapping.unfitted()) and not self._options.frames_only:
            names = listed(sorted(self._mapping.asked), _MOST_LISTED) or "none"
            raise UserError(f"--map names {unfitted[0]!r}, which fits nothing in the labels. They have: {names}.")
        return meanings

    def _set_recorders_files_aside(self, archive: Archive) -> None:
        """Keep a clock from passing for labels, and a scene camera's video for an eye's."""
        scenes, others = scene_videos(archive), own_files(archive)
        videos = (name for name in archive.media if is_video(name) and name not in scenes)
        clocks = {clock_beside(archive, name) for name in videos}
        for name in scenes:
            self._result.not_imported.add("file", *_SCENE, name)
        for name in (name for name in others if name not in clocks):
            self._result.not_imported.add("file", *_RECORDERS_OWN, name)
        archive.pass_over({*scenes, *others, *filter(None, clocks)})

    def _read_archive(self, finder: ImageFinder, format_name: str | None, files: list[str]) -> None:
        archive, self._named = finder.archive, set()
        lists = frame_lists(archive) if format_name != "table" else []
        aside = set_aside(archive, format_name, files, self._options.is_for_video)
        self._catalog.exclude(finder.number, aside)
        if format_name:
            self._result.formats.add(format_name)
        for name in lists:
            self._read_file(finder, name, "table", is_frame_list=True)
        files = [name for name in files if name not in aside]
        for done, name in enumerate(files):
            self._progress("Reading labels", done / len(files))
            self._read_file(finder, name, format_name or "")
        used = {*files, *lists, *self._named, *finder.copies, *self._catalog.frames_of(finder.number)}
        used |= count_unread_masks(archive, used, self._result.not_imported)
        unread = [name for name in archive.names if name not in used]
        count_unread(archive, unread, aside, self._options, self._result.not_imported, self._skipped)
        for note in archive.notes_beside:
            if not is_companion(note):
                self._result.not_imported.add("file", *_BESIDE, note)

    def _read_file(self, finder: ImageFinder, name: str, format_name: str, is_frame_list: bool = False) -> None:
        archive, options, account = finder.archive, self._options, self._result.not_imported
        file = LabelFile(
            archive,
            name,
            self._skipped,
            self._mapping,
            options.class_name,
            account,
            self._result.guesses,
            options.frames_only,
        )
        reader = reader_of(format_name)
        mask_folders, image_folders = set[str](), set[str]()
        before, is_empty = (account.total, len(self._result.faults)), True
        # One bad row or image can be skipped, but not a whole table that cannot be read.
        with at(archive.place(name), file.skipped if FORMATS[format_name].file_per_image else None):
            for annotation in reader.read(file):
                is_empty = False
                with file.guard(annotation.position):
                    if annotation.row and annotation.row.mask:
                        self._named.add(mask := posixpath.join(file.folder, annotation.row.mask))
                        self._catalog.exclude(finder.number, [mask])
                        mask_folders.add(posixpath.dirname(mask))
                    if media := self._file_under_image(finder, annotation, file, is_frame_list, reader.has_classes):
                        image_folders.add(posixpath.dirname(media.name))
                self._census.check_size()
        if only_masks := mask_folders - image_folders:
            masks = (image for image in archive.media if posixpath.dirname(image) in only_masks)
            self._catalog.exclude(finder.number, masks)
        if is_empty and before == (account.total, len(self._result.faults)) and not is_companion(name):
            file.not_imported("file", *_NO_LABELS)

    def _file_under_image(
        self, finder: ImageFinder, annotation: ImageAnnotation, file: LabelFile, is_frame_list: bool, has_classes: bool
    ) -> Media | None:
        archive = finder.archive
        if self._options.frames_only:
            annotation = annotation._replace(shapes=(), pupils=None)
        media, annotation = finder.find(annotation, file, is_frame_list)
        is_for_lone_video = archive.is_label_file and annotation.index is not None
        if media:
            _check_region(media.path, annotation, f"{archive.outer_folders}/{file.name}")
            self._named.add(media.name)
            self._catalog.annotate(media.path, (finder.number, file.name, is_frame_list, annotation))
            self._census.add(annotation, file, has_classes)
        elif is_frame_list or (annotation.optional and not is_for_lone_video):
            file.not_imported("row" if annotation.position else "file", *_NO_IMAGE, annotation.position)
        else:
            raise UserError(_missing(annotation))
        return media

    def _check_exportable(self) -> None:
        for folder in self._catalog.folders():
            for name in map(str, (PurePosixPath(folder), *PurePosixPath(folder).parents)):
                if name in (table.FILE_NAME, "README.txt") or self._catalog.has_path(name):
                    advice = "Rename it, or change the prefix."
                    raise UserError(f"{name!r} would be both a file and a folder in an export. {advice}")


def _missing(annotation: ImageAnnotation) -> str:
    if annotation.advice:
        return f"{annotation.references[0]}: the image is missing. {annotation.advice}"
    fallback, row = annotation.fallback, annotation.row
    reference = fallback[0] if fallback and fallback[1] is not None else annotation.references[0]
    if reference == ANY_VIDEO:
        return "its video is missing: it names none, and there are none or several. Import it with its video"
    if (annotation.index is not None or fallback) and (not row or (annotation.is_loose and row.has_index)):
        return f"{reference}: the video is missing. Import it too; if it was renamed, give it this name again"
    return f"{reference}: the image is missing"


def _check_region(path: str, annotation: ImageAnnotation, label_file: str) -> None:
    """Refuse shapes that were drawn on a whole video for a region of it, which has the same name."""
    if not (region := region_of(path)):
        return
    row, size = annotation.row, annotation.size
    has_shapes = (row.mask or row.label.pupil.parts()) if row else any(s.type != "state" for s in annotation.shapes)
    names_region = any(region in name or still_of(name) for name in (*annotation.references, label_file))
    is_drawn = has_shapes or annotation.pupils or annotation.finish
    if is_drawn and not names_region and not (size and region.endswith(f"_{size[0]}x{size[1]}")):
        raise UserError(
            f"it names the whole video, and the dataset has only the region {path}. Import the video without "
            f"--region for these labels; or, if they were made on the region, put their file in a folder named {region}"
        )
