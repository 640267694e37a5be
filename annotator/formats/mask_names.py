"""What the words in a path say of an image: whether it is a mask, of what, and which frame it may belong to."""

import re
from functools import lru_cache
from typing import NamedTuple

Words = tuple[str, ...]

_MASK = {"mask", "msk", "label", "lbl", "gt", "groundtruth", "ground", "truth", "annotation", "annot", "anno", "ann"}
_MASK |= {"seg", "segm", "segment", "segmentation", "segmented", "segmap", "labelmap", "labelid", "target", "binary"}
PREDICTED = {"pred", "predicted", "prediction", "inference"}
COMPUTED = PREDICTED | {"result", "results", "threshold", "thresholded", "auto"}  # These alone do not say mask.
LESSER = {"object", "instance", "color", "colour", "npy", "edge", "contour", "boundary"}  # of a second copy
OVERLAY = {"visualization", "visualisation", "viz", "overlay"}
NOT_PUPIL = {"iris", "sclera", "lid", "eyelid", "glint", "reflection", "skin", "eyeball", "cornea", "lash", "eyelash"}
_IMAGE = {"image", "img", "im", "frame", "fullframe", "raw", "orig", "original", "input", "photo", "picture", "pic"}
_NEUTRAL = {"pupil", "eye", "class", "full", "png", "jpg", "jpeg", "bmp", "tif", "tiff", "rgb", "x", "y", "data"}
_NEUTRAL |= {"with", "without"}
_ROLES = _MASK | PREDICTED | LESSER | OVERLAY | NOT_PUPIL | _IMAGE | _NEUTRAL
_WORD = re.compile(r"\d+|[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[^\W\d_a-zA-Z]+")
_GLUED = re.compile(r"(masks?|labels?|annot(?:ation)?s?|images?|pupils?)")  # as in trainannot and pupilmask
_AFFIX_WORD = f"(?:{'|'.join(sorted(_MASK))}|pupil)s?"
_AFFIX = re.compile(rf"(?i)^(?:{_AFFIX_WORD}[-_. ]){{1,2}}|(?:[-_. ]{_AFFIX_WORD}){{1,2}}$")
_MATLAB = re.compile(r"(?:.*/)?PixelLabelData[^/]*/Label_\d+(_.+)?")


class Name(NamedTuple):
    """A folder's path or a file's stem, as lower-case words in the singular."""

    own: Words  # that tell it from others of its kind, such as train or 007
    roles: Words  # that tell its kind, such as masks or img

    @property
    def says_mask(self) -> bool:
        return not (_MASK.isdisjoint(self.roles) and PREDICTED.isdisjoint(self.roles))

    @property
    def words(self) -> set[str]:
        return {*self.own, *self.roles}


@lru_cache(4096)
def _parts(word: str) -> Words:
    parts = filter(None, _GLUED.split(word.lower()))
    return tuple(part[:-1] if part.endswith("s") and part[:-1] in _ROLES else part for part in parts)


def parse(text: str) -> Name:
    own, roles = list[str](), list[str]()
    for word in _WORD.findall(text):
        for part in (word,) if word.isdigit() else _parts(word):
            (roles if part in _ROLES else own).append(part)
    return Name(tuple(own), tuple(roles))


def mask_stem(path: str) -> str:
    """Return a file's stem. MATLAB numbers its masks by their place in a list, which is no part of an image's name."""
    stem = path.rpartition(".")[0]
    return f"Label{found[1] or ''}" if (found := _MATLAB.fullmatch(stem)) else stem.rpartition("/")[2]


def after_maker(stem: str) -> Words:
    """Return the own words of `OperatorA_S1` after the first underscore, if no number comes before that."""
    return parse(re.sub(r"^[^\d_]+_", "", stem)).own


def before_mask_word(stem: str) -> Words:
    """Return the own words of `f0_mask_2` up to the word mask."""
    words = [part for word in _WORD.findall(stem) for part in _parts(word)]
    end = next((number for number, word in enumerate(words) if number and word in _MASK), len(words))
    return tuple(word for word in words[:end] if word not in _ROLES)


def folder_says_mask(folder: str) -> bool | None:
    """Go by the innermost folder that says either, unless one is plainly `masks`. It is None if none says."""
    names = list(map(parse, folder.split("/")))
    if Name((), ("mask",)) in names:
        return True
    for name in reversed(names):
        if name.says_mask or not _IMAGE.isdisjoint(name.roles):
            return name.says_mask
    return None


def image_references(mask: str) -> tuple[str, ...]:
    """Return what its image may be called in another folder or in the dataset."""
    folders, stem = mask.split("/")[:-1], mask_stem(mask)
    are_of_masks = [(name := parse(folder)).says_mask and not name.own for folder in folders]
    stems = dict.fromkeys([stem, _AFFIX.sub("", stem) or stem])
    renamed = ["images" if is_of_masks else folder for folder, is_of_masks in zip(folders, are_of_masks, strict=True)]
    without = [folder for folder, is_of_masks in zip(folders, are_of_masks, strict=True) if not is_of_masks]
    return tuple(dict.fromkeys("/".join([*above, f"{end}.*"]) for end in stems for above in (renamed, without)))
