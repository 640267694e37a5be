"""Which of an archive's images are masks, and which image each belongs to.

Neither names nor pixels tell alone: a folder of frames may be called `labels`, and a frame may be black. So files are
grouped by their names, a few of each group are looked at, and a group is one of masks only if both agree.
"""

import posixpath
import re
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cache
from typing import NamedTuple
from weakref import WeakKeyDictionary

from annotator.formats import mask_names
from annotator.formats.archives import Archive, is_derived
from annotator.formats.mask_looks import VOTES, Look, file_look, group_look, has_hard_edges, video_look
from annotator.formats.mask_pairs import File, Images, grouped, named_file
from annotator.formats.mask_pixels import ARRAY_SUFFIX
from annotator.formats.not_imported import NotImported
from annotator.media.paths import is_video

IMAGES, MASKS, PREDICTED_MASKS, INCOMPLETE = "images", "masks", "predicted-masks", "unlabelled"  # an export's folders
LEGEND = "labelmap.txt"
LEGENDS = (LEGEND, "label_colors.txt", "class_names.txt", "label_names.txt", "_classes.csv", "class_dict.csv")
_IMAGE_LISTS = re.compile(r"(^|/)ImageSets/")
FRAME_LIST = "frames.csv"


class ExportedMask(NamedTuple):
    image: str  # its path without the suffix
    is_predicted: bool


@dataclass
class Layout:
    images: dict[str, str | None] = field(default_factory=dict)  # by mask; None if it has none here
    unclear: set[str] = field(default_factory=set)  # masks whose name fits several images
    out_of_step: set[str] = field(default_factory=set)  # masks whose numbers seem to be off by one from the images'
    overlays: list[str] = field(default_factory=list)  # frames with their masks painted on
    videos: list[str] = field(default_factory=list)  # whose frames are masks
    exported: dict[str, ExportedMask] = field(default_factory=dict)  # by mask, if it is our own export


_layouts: WeakKeyDictionary[Archive, Layout] = WeakKeyDictionary()


def layout_of(archive: Archive) -> Layout:
    if archive not in _layouts:
        _layouts[archive] = _exported_layout(archive) or replace(_find_layout(archive), videos=_mask_videos(archive))
    return _layouts[archive]


def set_masks_aside(archive: Archive) -> None:
    """Keep its masks from becoming frames, and from being found as the image of some label."""
    layout = layout_of(archive)
    if aside := {*layout.images, *layout.overlays, *layout.videos}:
        archive.media = [name for name in archive.media if name not in aside]
        archive.is_label_file = archive.is_label_file or (archive.path.is_file() and not archive.is_zip)


def count_unread_masks(archive: Archive, read: Collection[str], account: NotImported) -> set[str]:
    """Count the masks that were set aside and not read. Return them with all else that belongs to masks."""
    layout = layout_of(archive)
    for name in layout.videos:
        remedy = "To read the masks, save them as images named like frame_000000.png"
        account.add("file", "it is a video of masks", remedy, archive.place(name))
    if not layout.images:
        return set(layout.videos)
    if unread := [name for name in layout.images if name not in read]:
        reason = "it is a mask, and the labels were taken from other files"
        account.add("file", reason, "To read the masks, add --format masks", archive.place(unread[0]), len(unread))
    if layout.overlays:
        reason, remedy = "it is a frame with its mask painted on", "Nothing is needed"
        account.add("file", reason, remedy, archive.place(layout.overlays[0]), len(layout.overlays))
    lists = filter(_IMAGE_LISTS.search, archive.ending((".txt",)))
    return {*layout.images, *layout.overlays, *layout.videos, *archive.ending(LEGENDS), *lists}


def _exported_layout(archive: Archive) -> Layout | None:
    """Return the layout of our own export, in which nothing needs to be guessed."""
    tops = {posixpath.dirname(name) for name in archive.ending((LEGEND,))}
    if not tops or any(archive.size(posixpath.join(top, FRAME_LIST)) is None for top in tops):
        return None
    above = "|".join(re.escape(f"{top}/" if top else "") for top in tops)
    exported = re.compile(rf"((?:{above})(?:{INCOMPLETE}/)?)({MASKS}|{PREDICTED_MASKS})(/.+)\.png")
    images = {name.rpartition(".")[0]: name for name in archive.media}
    found = {name: match for name in archive.media if (match := exported.fullmatch(name))}
    masks = {name: ExportedMask(f"{match[1]}{IMAGES}{match[3]}", match[2] != MASKS) for name, match in found.items()}
    return Layout({name: images.get(mask.image) for name, mask in masks.items()}, exported=masks) if masks else None


def _find_layout(archive: Archive) -> Layout:
    names = (name for name in (*archive.media, *archive.ending((ARRAY_SUFFIX,))) if not is_video(name))
    groups = grouped([named_file(name) for name in names if not is_derived(name)])
    folder_says_mask = cache(lambda folder: mask_names.folder_says_mask(f"{archive.folder_name}/{folder}"))
    masks, possible, frames = list[list[File]](), list[tuple[list[File], bool]](), list[File]()
    photographed = set()  # folders
    for group in groups:
        first = group[0]
        says_mask = first.words.says_mask or folder_says_mask(first.folder)
        is_array = first.name.lower().endswith(ARRAY_SUFFIX)
        if len(groups) == 1 and not (says_mask or is_array):
            return Layout()
        look = group_look(archive, [file.name for file in group], VOTES if says_mask else 1)
        if look == Look.MASK and (says_mask or is_array):
            masks.append(group)
        elif look == Look.MASK or (says_mask and look != Look.PHOTOGRAPH):
            possible.append((group, look == Look.MASK and says_mask is None))
        elif not is_array:
            frames += group
            if look == Look.PHOTOGRAPH:
                photographed.add(first.folder)
    if not (masks or possible):
        return Layout()
    images = Images(frames)
    for group, needs_no_image in possible:
        is_apart = needs_no_image and len(group) > 1 and photographed and group[0].folder not in photographed
        if any(images.of(group)) or (is_apart and has_hard_edges(archive, [file.name for file in group])):
            masks.append(group)
        elif not group[0].name.lower().endswith(ARRAY_SUFFIX):
            frames += group
    return _paired(archive, masks, frames) if masks else Layout()


def _mask_videos(archive: Archive) -> list[str]:
    """Return the videos that are named and look like masks, if there are others for them to be the masks of."""
    videos = [named_file(name) for name in archive.media if is_video(name)]
    named = [file.name for file in videos if file.words.says_mask or mask_names.folder_says_mask(file.folder)]
    return [name for name in named if video_look(archive, name) == Look.MASK] if len(named) < len(videos) else []


def _paired(archive: Archive, masks: list[list[File]], frames: list[File]) -> Layout:
    layout, parse = Layout(), cache(mask_names.parse)

    def may_be_painted(file: File) -> bool:
        is_among_masks = "mask" in parse(posixpath.basename(file.folder)).roles  # as in Supervisely's masks_human
        return is_among_masks or bool(mask_names.OVERLAY & {*file.words.roles, *parse(file.folder).roles})

    painted = list(filter(may_be_painted, frames))
    images = Images(set(frames) - set(painted))
    overlays = {file for file in painted if images.of([file])[0]}
    layout.overlays = sorted(file.name for file in overlays)
    if len(overlays) < len(painted):
        images = Images(set(frames) - overlays)
    for group in masks:
        if images.are_out_of_step(group, fitting := images.of(group)):
            layout.out_of_step.update(file.name for file in group)
        for file, found in zip(group, fitting, strict=True):
            if found or file_look(archive, file.name) != Look.PHOTOGRAPH:
                layout.images[file.name] = found[0].name if len(found) == 1 else None
            if len(found) > 1:
                layout.unclear.add(file.name)
    return layout
