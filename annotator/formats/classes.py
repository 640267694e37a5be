"""What the name of a class or a keypoint says."""

import re
import unicodedata
from functools import lru_cache
from typing import Literal, NamedTuple

from annotator.formats.reading import ShapeType
from annotator.formats.writing import class_of
from ml.pupil import NAMED_PARTS, Eye, Point, Points, State

MAX_CLASSES = 10_000
BARE_CENTRE, BY_PLACE = "centre", "point by place"  # the families of points that are called nothing else
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[^\W\d_a-zA-Z]+")
SIDES = {"left": Eye.LEFT, "l": Eye.LEFT, "right": Eye.RIGHT, "r": Eye.RIGHT}
_STATES = {state.value: state for state in State} | {"blink": State.CLOSED, "close": State.CLOSED, "opened": State.OPEN}
_CENTRE = {"centre", "center", "centroid", "middle", "mid", "ctr"}
_UP_OR_DOWN = {"top", "bottom", "bot", "up", "down", "upper", "lower", "north", "south", "dorsal", "ventral", "t", "b"}
_UP_OR_DOWN |= {"n", "s", "d", "v", "superior", "inferior", "ymin", "ymax"}
_SIDEWAYS = {"east", "west", "e", "w", "nasal", "temporal", "medial", "lateral"}
_SIDEWAYS |= {"anterior", "posterior", "rostral", "caudal", "front", "back", "inner", "outer", "xmin", "xmax"}
_AROUND = _UP_OR_DOWN | _SIDEWAYS | {"ne", "se", "sw", "nw", "northeast", "southeast", "southwest", "northwest"}
_AROUND |= {"dl", "dr", "vl", "vr", "ld", "rd", "lv", "rv"}
_AROUND |= {"tl", "tr", "bl", "br", "ul", "ur", "ll", "lr", "topleft", "topright", "bottomleft", "bottomright"}
_AROUND |= {"dn", "dt", "vn", "vt", "nd", "td", "nv", "tv", "nne", "ene", "ese", "sse", "ssw", "wsw", "wnw", "nnw"}
_AROUND |= {"dorso", "ventro", "supero", "infero", "clock", "oclock"}
_FILLERS = {"point", "points", "pt", "p", "kp", "keypoint", "bodypart", "marker", "landmark", "deg"}
_FILLERS |= {"edge", "rim", "border", "boundary", "margin", "perimeter"}
_MODIFIERS = {*SIDES, *_STATES, *_CENTRE, *_AROUND, *_FILLERS}
_LONG_WORDS = "|".join(sorted((word for word in _MODIFIERS if len(word) > 2), key=lambda word: (-len(word), word)))
_RUN_TOGETHER = re.compile(f"(?:{_LONG_WORDS}){{2,3}}")  # as in upperleft and dorsonasal
_PUPIL = re.compile(r"PUPIL([A-Z]*)(?![a-z])|(?i:pupil)([a-z]*)")
_PART_CLASSES = {class_of(eye, part): (eye, part) for part in NAMED_PARTS for eye in Eye}

# A point of the pupil is its "centre", on its "rim", the "end" of a diameter, or until the frame is known a "point".
Role = ShapeType | Literal["centre", "rim", "end", "named part"]
ClassKey = tuple[str, ShapeType]


class ClassMeaning(NamedTuple):
    eye: Eye
    role: Role
    state: State | None = None
    part: str | None = None  # which named part
    rim_points: int = 0  # how many names its eye's rim has


ClassMeanings = dict[ClassKey, ClassMeaning]


class ClassName(NamedTuple):
    title: str  # of the class, without side, number or place on the rim
    family: str  # what a point without a title shares with the others of its ring
    before: Eye | None  # a side that is named before the title
    after: Eye | None
    is_centre: bool
    is_numbered: bool  # or has a place on the rim
    up_or_down: str | None  # where it has such a word: "before" or "after" the title
    is_sideways: bool  # by a word other than a side
    state: State | None  # If the title is then empty or "eye", the name is nothing but a state.
    sides: tuple[Eye, ...]  # all that it names
    side_leads: bool  # A side comes before any place on the rim.

    @property
    def eye(self) -> Eye:
        return self.before or self.after or Eye.ONLY

    @property
    def axes(self) -> tuple[bool, bool]:
        return bool(self.up_or_down), self.is_sideways


@lru_cache(4096)
def parse_name(name: str) -> ClassName:
    spaced = _PUPIL.sub(_set_apart, _without_accents(name))
    words = [word for run in _WORD.findall(spaced) for word in _taken_apart(run.lower())]
    letters = [word for word in words if len(word) == 1 and word not in SIDES and "pupil" in words]  # as in pupil_a
    title = [word for word in words if word not in _MODIFIERS and word not in letters]
    start = words.index(title[0]) if title else 0
    halves = {"before": words[:start], "after": words[start:]}
    return ClassName(
        title=" ".join(title),
        family=_family(words, bool(re.search(r"\d", name))),
        before=next((SIDES[word] for word in halves["before"] if word in SIDES), None),
        after=next((SIDES[word] for word in halves["after"] if word in SIDES), None),
        is_centre=_is_centre(words),
        is_numbered=bool(_AROUND & set(words) or letters or re.search(r"\d", name)),
        up_or_down=next((where for where, half in halves.items() if _UP_OR_DOWN & set(half)), None),
        is_sideways=bool(_SIDEWAYS & set(words)),
        state=next((_STATES[word] for word in words if word in _STATES), None),
        sides=tuple(SIDES[word] for word in words if word in SIDES),
        side_leads=next((word in SIDES for word in words if word in SIDES or word in _AROUND), False),
    )


def _set_apart(found: re.Match[str]) -> str:
    """Put spaces around "pupil", unless it begins another word, as in Pupila."""
    rest = found[1] or found[2] or ""
    if rest.lower() in ("", "s"):
        return " pupil "
    is_known = rest.lower() != "e" and _MODIFIERS.issuperset(_taken_apart(rest.lower()))  # Pupile is a word too.
    return f" pupil {rest}" if is_known else f" {found[0]}"


def _taken_apart(run: str) -> list[str]:
    return re.findall(_LONG_WORDS, run) if run not in _MODIFIERS and _RUN_TOGETHER.fullmatch(run) else [run]


def _is_centre(words: list[str]) -> bool:
    """Tell whether they name the centre, which top_centre does not."""
    places = (word for word in words if word in _AROUND and len(word) > 2)
    return not _CENTRE.isdisjoint(words) and not any(places)


def _family(words: list[str], has_number: bool) -> str:
    """In p1 and e1 the letter names a ring, and is no place."""
    if _is_centre(words):
        return BARE_CENTRE
    rest = [word for word in words if word not in SIDES]
    if has_number and all(word in _FILLERS or len(word) <= 2 for word in rest):
        return " ".join(rest) or "point"
    return " ".join(word for word in rest if word in _FILLERS) or BY_PLACE


def _without_accents(name: str) -> str:
    """Drop accents, which would cut a word into pieces, of which an l or an r is a side."""
    return unicodedata.normalize(
        "NFC", re.sub("(?<=[A-Za-z])[\u0300-\u036f]+", "", unicodedata.normalize("NFKD", name))
    )


def comparable(name: str) -> str:
    return _without_accents(name).strip().lower()


def state_named(text: str | None) -> State | None:
    return _STATES.get((text or "").strip().lower())


def named_part(name: str, shape_type: ShapeType) -> ClassMeaning | None:
    """Return the meaning of a class such as `left_iris`, if it is a named part and drawn with a fitting tool."""
    if not (found := _PART_CLASSES.get(name.strip().lower().replace(" ", "_"))):
        return None
    eye, part = found
    return ClassMeaning(eye, "named part", part=part) if fits_part(part, shape_type) else None


def fits_part(part: str, shape_type: ShapeType) -> bool:
    return shape_type in (("point",) if NAMED_PARTS[part] in (Point, Points) else ("ellipse", "outline", "box"))
