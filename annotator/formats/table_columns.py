"""What the columns of a lab's own table mean, by --map or by their names."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from annotator.errors import UserError
from annotator.formats.archives import Archive
from annotator.formats.mapping import IGNORE, NameMap
from annotator.formats.spreadsheet import is_number, lenient_number, names_media
from annotator.formats.table import READ_COLUMNS, column_names
from annotator.formats.table_media import names_image
from annotator.formats.table_parts import ATTRIBUTE, BOX, EYES, FLAGS, PARTS, SHARES, SIDED, SIDES, truth
from annotator.label import Source
from annotator.media.images import SUFFIXES
from annotator.media.paths import VIDEO_SUFFIXES

_FRAMES = ("frame", "frame_from_1")
_ANGLES = ("angle", "radians", "anticlockwise")
_PLACES = {"x", "cx", "contour", "mask", "x_share", "x_min"}
_SIZES = {"rx", "ry", "radius", "diameter", "width", "height", "x_max"}
_FULL_HEADER = {"image", "subject", "state", "x", "y", "rx", "ry", "angle", "source"}  # as we write it

_WORD = re.compile(r"(?i:left|right)(?=eye|pupil)|%|\d+|[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[^\W\d_a-zA-Z]+")
_FILLER = re.compile(r"pupil|cent(er|re|roid)|pos(ition)?|coord(inate)?|loc(ation)?|px|pix(els?)?|ellipse|gt|b?box")
_NAMES = {  # by a column's words, run together and without the fillers
    "image": r"(image|img|file|frame|pic(ture)?|photo)(file)?(name|path|file)|img|file|path|fname"
    r"|video(name|file|path)?",
    "mask": r"(mask|seg|segmentation)(file)?(name|path|file)",
    "frame": r"frame(number|num|no|nr|index|idx|id)",
    "frame_from_1": r"slice",  # as ImageJ counts
    "confidence": r"likelihood|conf|prob(ability)?",
    "closed": r"(is|eyes?)?(closed|blink(ing)?)",
    "valid": r"(is)?(valid(ity)?|found|detected|visible)",
    "subject": r"(subject|participant|patient|animal|person)(id|name)?|mouseid",
    "x": r"x|cx|xc",
    "y": r"y|cy|yc",
    "radius": r"r|radius",
    "diameter": r"diameter|diam",
    "rx": r"rx|radiusx|xradius|semimajor(axis)?|majorradius",
    "ry": r"ry|radiusy|yradius|semiminor(axis)?|minorradius",
    "angle": r"angle|(angle|theta|phi|rotation)deg(rees?)?",
    "radians": r"(angle|theta|phi|rotation)rad(ians?)?",
    "x_min": r"xmin|minx",
    "y_min": r"ymin|miny",
    "x_max": r"xmax|maxx",
    "y_max": r"ymax|maxy",
}
_IDENTIFIER = re.compile(r"(image|img|file|pic(ture)?|photo)?(id|number|num|no|nr|name)")
_FRAME_SIDE = re.compile(r"(image|img|frame)(w|width|h|height)")
_TURN = re.compile(r"theta|phi|rotation|orientation|tilt")
_SIZE = re.compile(
    r"(axis)?[ab]|(semi)?(major|minor)(axis)?(length)?|axis(major|minor)(length)?|r[12]|d|size|w|h|width|height"
)
_NOT_PUPIL = {"gaze", "roi", "crop", "offset", "screen", "target", "stimulus", "head", "iris", "glint", "mm"}
_ABOUT_FRAME = re.compile(
    r"(?i)width|height|^[wh]$|time|date|size|age|^id$|_id$|index|session|trial|subject|fold|label|class"
)
_OUR_WORDS = {
    "eye": {"", *SIDES, *EYES},
    "source": {"", *Source},
}  # A lab's column of this name may mean another thing.
_IMAGEJ = {"Major", "Minor", "angle"}  # the columns of its ellipses
_OTHER_THING = re.compile(
    r"(gaze|iris|glint|reflection|corner|(eye)?lid|roi|screen|stimul(us|i)|time(stamp)?|fixation|saccade)s?"
)
_MOST_LISTED = 30


def words_of(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]


def names_other_thing(name: str) -> bool:
    """Tell whether a file is named for something else than the pupil that has an x and a y."""
    return "pupil" not in name.lower() and any(map(_OTHER_THING.fullmatch, words_of(name)))


def _core(name: str) -> tuple[str, str]:
    """Return the side that a name gives, as the start of a part, and the rest of it."""
    words = words_of(name)
    if words in (["px"], ["py"]):
        return "", words[0][1]
    words = [word for word in words if not _FILLER.fullmatch(word)] or words
    side = next((side for side in SIDES if side in words and len(words) > 1), None)
    rest = "".join(word for word in words if word != side and not (side and word == "eye"))
    return f"{side}_" if side else "", _FILLER.sub("", rest) or rest


def _guess(name: str) -> str | None:
    side, core = _core(name)
    part = next((part for part, pattern in _NAMES.items() if re.fullmatch(pattern, core)), None)
    return side + part if part and side + part in PARTS else None


def _is_models_score(name: str, cell: str) -> bool:
    """A score in whole numbers is more likely a person's grade of the frame."""
    return _core(name)[1] == "score" and is_number(cell) and not cell.isdigit() and 0 <= lenient_number(cell) <= 1


def _base(part: str) -> str:
    return SIDED[part][1] if part in SIDED else part


def is_header(mapping: NameMap, cells: list[str], following: list[str]) -> bool:
    filled = [cell for cell in cells if cell]
    if "image" in map(str.lower, filled):
        return True
    if len(filled) < 2 or any(map(names_media, filled)) or sum(map(is_number, filled)) > len(filled) / 2:
        return False
    told = {name.lower() for name in mapping.parts}
    known = sum(cell.lower() in READ_COLUMNS or cell.lower() in told or bool(_guess(cell)) for cell in filled)
    fits = len(cells) >= len([cell for cell in following if cell])
    is_above_data = any(map(names_media, following)) or sum(map(is_number, following)) >= 2
    return fits and (known >= 2 or (is_above_data and (known > 0 or any(map(names_media, following)))))


@dataclass
class Columns:
    """The part of each column, in the order of the header."""

    names: list[str]
    parts: dict[str, str] = field(default_factory=dict)  # by name; any other is an attribute
    told: set[str] = field(default_factory=set)  # the names that --map gave
    guessed: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(
        cls, header: Sequence[str], first_row: Sequence[str], mapping: NameMap, archive: Archive, is_ours: bool
    ) -> "Columns":
        """`is_ours` says that it is named labels.csv, where any column but ours is documented to be an attribute."""
        columns = cls(column_names(header))
        for name in filter(None, columns.names):
            if part := mapping.get(name):
                if part not in PARTS:
                    known = ", ".join(sorted(PARTS - SIDED.keys()))
                    raise UserError(f"--map {name}={part}: a column can be one of {known}")
                if part != IGNORE or name not in READ_COLUMNS or name.lower() in map(str.lower, mapping.parts):
                    columns.parts[name] = part
                    columns.told.add(name)
        taken = {SHARES.get(part, part.removesuffix("_from_1")) for part in columns.parts.values()}
        columns.parts |= {name: name for name in columns.untold() if name in READ_COLUMNS and name not in taken}
        if not columns.is_as_we_write:
            columns._guess_rest(dict(zip(columns.names, first_row, strict=False)), archive, is_ours)
        counts = Counter(part for part in columns.parts.values() if part not in (ATTRIBUTE, IGNORE))
        if twice := [part for part, count in counts.items() if count > 1]:
            one, other, *_ = (name for name, part in columns.parts.items() if part == twice[0])
            advice = f"Say which is not, as in --map '{other}={ATTRIBUTE}'"
            raise UserError(f"the columns {one!r} and {other!r} could both be {twice[0]}. {advice}")
        return columns

    @cached_property
    def is_as_we_write(self) -> bool:
        return _FULL_HEADER.issubset(self.names)

    @property
    def is_foreign(self) -> bool:
        """Whether any column is read by another name than its own."""
        return any(name != part for name, part in self.parts.items() if part not in (ATTRIBUTE, IGNORE))

    def untold(self) -> list[str]:
        return [name for name in self.names if name and name not in self.parts]

    def has(self, parts: Iterable[str]) -> bool:
        """Tell whether a column is one of these parts, for any eye."""
        return not set(parts).isdisjoint(map(_base, self.parts.values()))

    def name_of(self, part: str) -> str:
        return next((name for name, own in self.parts.items() if _base(own) == part), part)

    def _guess_rest(self, first_row: dict[str, str], archive: Archive, is_ours: bool) -> None:
        def take(name: str, part: str) -> None:
            self.parts[name] = self.guessed[name] = part

        by_word = {name.lower(): name for name in self.names if name not in self.told}
        if by_word.keys() >= {"lx", "ly", "rx", "ry"} and not self.has(_PLACES):
            for word in ("lx", "ly", "rx", "ry"):
                take(by_word[word], f"{EYES[word[0]]}_{word[1]}")
        if not self.has(["x", "x_share"]) and by_word.keys() >= {"cx", "cy"}:
            take("cx", "x")
            take("cy", "y")
        guesses = {name: part for name in self.untold() if (part := _guess(name))}
        if not self.has(["image"]):
            media = [name for name in self.names if names_media(first_row.get(name, "")) and name not in self.told]
            images = [name for name in media if guesses.get(name) == "image"] or [
                name for name in media if guesses.get(name) != "mask" and self.parts.get(name) != "mask"
            ]
            images = images or [name for name in guesses if guesses[name] == "image"]
            for name in (images or self._naming_images(first_row, guesses, archive))[:1]:
                take(name, "image")
        is_renamed = bool(self.guessed) or not is_ours
        if is_renamed:
            self._keep_namesakes(first_row)
        has_centre, has_size = self.has(["x", "x_share"]), self.has(_SIZES)
        finds_centre = has_centre or "x" in map(_base, guesses.values())
        wanted = {
            **dict.fromkeys(("x", "y"), not has_centre),
            **dict.fromkeys(BOX, not finds_centre and not self.has(_PLACES)),
            **{part: is_renamed and not self.has([part]) for part in ("mask", "subject", "confidence", "valid")},
            "closed": is_renamed and not self.has(["closed", "state"]),
            **dict.fromkeys(_FRAMES, not self.has(_FRAMES) and self._is_of_video(first_row)),
            **dict.fromkeys(_ANGLES, not self.has(_ANGLES)),
        }
        sizes = next(
            (own for own in (["rx", "ry"], ["radius"], ["diameter"]) if own[0] in map(_base, guesses.values())), []
        )
        wanted |= dict.fromkeys(sizes, finds_centre and not has_size)
        for name, part in guesses.items():
            fits = _base(part) not in FLAGS or truth(first_row.get(name) or "0") is not None
            if wanted.get(_base(part)) and fits and name not in self.parts:
                take(name, part)
        if is_renamed and not self.has(["confidence"]):
            for name in [name for name in self.untold() if _is_models_score(name, first_row.get(name, ""))][:1]:
                take(name, "confidence")
        if _IMAGEJ.issubset(self.names) and "angle" not in self.told:
            take("angle", "anticlockwise")
        if not self.has(["rx", "width"]) and (self.guessed or not is_ours):  # An angle is nothing without axes.
            for name in [name for name, part in self.parts.items() if _base(part) in _ANGLES]:
                if name not in self.told:
                    del self.parts[name]
                    self.guessed.pop(name, None)

    def _naming_images(self, first_row: dict[str, str], guesses: dict[str, str], archive: Archive) -> list[str]:
        """Return the columns whose first cell names an image. A number does so only under a name such as id."""
        parts = set(map(_base, (*self.parts.values(), *guesses.values())))
        if parts.isdisjoint(_PLACES) or not parts.isdisjoint(_FRAMES):
            return []
        cells = {name: first_row.get(name, "") for name in self.untold() if name not in guesses}
        possible = (name for name in cells if not is_number(cells[name]) or _IDENTIFIER.fullmatch(_core(name)[1]))
        return [name for name in possible if names_image(archive, cells[name])]

    def _keep_namesakes(self, first_row: dict[str, str]) -> None:
        """Make attributes of a lab's columns that only have our names, as the frame that a still was cut from has."""
        namesakes = [name for name, words in _OUR_WORDS.items() if first_row.get(name, "").lower() not in words]
        image = first_row.get(self.name_of("image"), "").lower()
        if image.endswith(SUFFIXES) and not image.endswith((".tif", ".tiff")):
            namesakes.append("frame")
        self.parts |= {name: ATTRIBUTE for name in namesakes if self.parts.get(name) == name and name not in self.told}

    def _is_of_video(self, first_row: dict[str, str]) -> bool:
        cell = first_row.get(self.name_of("image"), "").lower()
        return not self.has(["image"]) or cell.endswith(VIDEO_SUFFIXES)

    @property
    def gives_labels(self) -> bool:
        return self.has([*_PLACES, "state", "closed"])

    def coordinate_pair(self) -> tuple[str, str] | None:
        """Return two unread columns that are named like a point's."""
        by_words = {" ".join(words_of(name)): name for name in self.untold() if _NOT_PUPIL.isdisjoint(words_of(name))}
        for words, name in by_words.items():
            for across, down in ((r"\bx|x\b", "y"), (r"\bcol(umn)?\b", "row"), (r"^u$", "v")):
                if (other := re.sub(across, down, words, count=1)) != words and other in by_words:
                    return name, by_words[other]
        return None

    def numeric(self, first_row: Sequence[str]) -> list[str]:
        """Return the unread columns that hold numbers, and may be a label's."""
        cells, untold = dict(zip(self.names, first_row, strict=False)), self.untold()
        possible = (name for name in untold if not _ABOUT_FRAME.search(name) and _NOT_PUPIL.isdisjoint(words_of(name)))
        return [name for name in possible if is_number(cells.get(name, ""))]

    def with_sides_swapped(self) -> str:
        """Return the options that give each eye's columns to the other."""
        sided = {name: SIDED[part] for name, part in self.parts.items() if part in SIDED}
        other = dict(zip(SIDES, reversed(SIDES), strict=True))
        return " ".join(f"--map '{name}={other[side]}_{part}'" for name, (side, part) in sided.items())

    def unread_sizes(self) -> list[str]:
        """Return the columns that may be a size of the pupil, where none is read. Nothing says if they are halves."""
        return [] if self.has(_SIZES) else [name for name in self.untold() if _SIZE.fullmatch(_core(name)[1])]

    def possible_box(self) -> tuple[str, ...]:
        """Return the columns of a plain x and y with a width and a height, since those may be a box's corner."""
        sizes = {_core(name)[1][0]: name for name in self.unread_sizes() if _core(name)[1][0] in "wh"}
        name = self.name_of("x")
        may_be_corner = self.has(["x"]) and name not in self.told and not re.search(r"(?i)c", name)
        return (name, self.name_of("y"), sizes["w"], sizes["h"]) if len(sizes) == 2 and may_be_corner else ()

    def frame_sides(self) -> tuple[str, ...]:
        """Return the columns of the width and height that the labels were drawn on. A box has no need of its own."""
        cores = {_core(name)[1]: name for name in self.untold()}
        sides = {found[2][0]: name for core, name in cores.items() if (found := _FRAME_SIDE.fullmatch(core))}
        if not sides and self.has(["x_max"]):
            sides = {core[0]: name for core, name in cores.items() if core in ("width", "height")}
        return (sides["w"], sides["h"]) if len(sides) == 2 else ()

    def check_centre(self) -> None:
        """Refuse a plain x and y beside those of the pupil. They may be the gaze, or a crop's origin."""
        x, y, pair = self.name_of("x"), self.name_of("y"), self.coordinate_pair()
        is_plain = self.has(["x"]) and x not in self.told and "pupil" not in x.lower()
        if is_plain and pair and "pupil" in pair[0].lower():
            raise UserError(
                f"both {x!r} and {pair[0]!r} may be of the pupil's centre. Add --map '{pair[0]}=x' --map "
                f"'{pair[1]}=y', or else --map '{x}=x' --map '{y}=y'"
            )

    def check_units(self) -> None:
        if not {"%", "percent"}.isdisjoint(words_of(x := self.name_of("x"))):
            raise UserError(
                f"the column {x!r} is in percent. Divide by 100, and map the columns to x_share and y_share"
            )
        turns = [name for name in self.untold() if _TURN.fullmatch(_core(name)[1])]
        if turns and self.has(["rx", "width"]) and not self.has(_ANGLES):
            ways = f"--map '{turns[0]}=angle' for degrees clockwise, '{turns[0]}=radians' or '{turns[0]}={ATTRIBUTE}'"
            raise UserError(f"the column {turns[0]!r} may be the ellipse's angle, and has no unit. Add {ways}")

    def listed(self) -> str:
        return ", ".join(name[:40] for name in self.names[:_MOST_LISTED] if name)

    def keys(self) -> list[str]:
        """Return what each column's cell is filed under: its part, its name as an attribute, or nothing."""

        def key(name: str) -> str:
            part = self.parts.get(name, ATTRIBUTE)
            if part != ATTRIBUTE:
                return "" if part == IGNORE else part if part in READ_COLUMNS else f"\0{part}"
            return f"original_{name}" if name in READ_COLUMNS else name

        return list(map(key, self.names))
