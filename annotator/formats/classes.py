"""What the name of a class or a keypoint says, and which of a file's classes is the pupil."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from typing import Literal, NamedTuple

from annotator.errors import UserError
from annotator.formats.reading import ShapeType
from annotator.formats.writing import class_of
from ml.pupil import NAMED_PARTS, Eye, Point, Points, State

MAX_CLASSES = 10_000
_MOST_LISTED = 40  # classes in a message, and characters of each
_RING_POINTS = 5  # So many keypoints of one class are taken to surround a pupil.
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[^\W\d_a-zA-Z]+")
SIDES = {"left": Eye.LEFT, "l": Eye.LEFT, "right": Eye.RIGHT, "r": Eye.RIGHT}
_STATES = {state.value: state for state in State} | {"blink": State.CLOSED, "close": State.CLOSED, "opened": State.OPEN}
_CENTRE = {"centre", "center", "centroid", "middle"}
_UP_OR_DOWN = {"top", "bottom", "bot", "up", "down", "upper", "lower", "north", "south", "dorsal", "ventral", "t", "b"}
_UP_OR_DOWN |= {"n", "s", "d", "v", "superior", "inferior"}
_SIDEWAYS = {"east", "west", "e", "w", "nasal", "temporal", "medial", "lateral"}
_SIDEWAYS |= {"anterior", "posterior", "rostral", "caudal"}
_AROUND = _UP_OR_DOWN | _SIDEWAYS | {"ne", "se", "sw", "nw", "northeast", "southeast", "southwest", "northwest"}
_AROUND |= {"dl", "dr", "vl", "vr", "ld", "rd", "lv", "rv"}
_AROUND |= {"tl", "tr", "bl", "br", "topleft", "topright", "bottomleft", "bottomright"}
_FILLERS = {"point", "pt", "p", "kp", "keypoint", "bodypart", "edge"}
_NOT_PUPILS = {"iris", "lid", "eyelid", "sclera", "glint", "reflection", "eye", "eyes", "face", "background"}
_MODIFIERS = {*SIDES, *_STATES, *_CENTRE, *_AROUND, *_FILLERS}
_PART_CLASSES = {class_of(eye, part): (eye, part) for part in NAMED_PARTS for eye in Eye}

# A point of the pupil is its "centre", on its "rim", the "end" of a diameter, or until the frame is known a "point".
Role = ShapeType | Literal["centre", "rim", "end", "named part"]
ClassKey = tuple[str, ShapeType]


class ClassMeaning(NamedTuple):
    eye: Eye
    role: Role
    state: State | None = None
    part: str | None = None  # which named part


ClassMeanings = dict[ClassKey, ClassMeaning]


class ClassName(NamedTuple):
    title: str  # of the class, without side, number or place on the rim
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
    words = [word.lower() for word in _WORD.findall(re.sub("(?i)pupils?", " pupil ", _without_accents(name)))]
    title = [word for word in words if word not in _MODIFIERS]
    start = words.index(title[0]) if title else 0
    halves = {"before": words[:start], "after": words[start:]}
    return ClassName(
        title=" ".join(title),
        before=next((SIDES[word] for word in halves["before"] if word in SIDES), None),
        after=next((SIDES[word] for word in halves["after"] if word in SIDES), None),
        is_centre=bool(_CENTRE & set(words)),
        is_numbered=bool(_AROUND & set(words) or re.search(r"\d", name)),
        up_or_down=next((where for where, half in halves.items() if _UP_OR_DOWN & set(half)), None),
        is_sideways=bool(_SIDEWAYS & set(words)),
        state=next((_STATES[word] for word in words if word in _STATES), None),
        sides=tuple(SIDES[word] for word in words if word in SIDES),
        side_leads=next((word in SIDES for word in words if word in SIDES or word in _AROUND), False),
    )


def _without_accents(name: str) -> str:
    """Drop accents, which would cut a word into pieces, of which an l or an r is a side."""
    return unicodedata.normalize("NFC", re.sub("(?<=[A-Za-z])[\u0300-\u036f]+", "", unicodedata.normalize("NFD", name)))


def _comparable(name: str) -> str:
    return _without_accents(name).strip().lower()


def state_named(text: str | None) -> State | None:
    return _STATES.get((text or "").strip().lower())


def named_part(name: str, shape_type: ShapeType) -> ClassMeaning | None:
    """Return the meaning of a class such as `left_iris`, if it is a named part and drawn with a fitting tool."""
    if not (found := _PART_CLASSES.get(name.strip().lower().replace(" ", "_"))):
        return None
    eye, part = found
    fitting = ("point",) if NAMED_PARTS[part] in (Point, Points) else ("ellipse", "outline", "box")
    return ClassMeaning(eye, "named part", part=part) if shape_type in fitting else None


def interpret_classes(seen: Iterable[ClassKey], wanted: str | None) -> tuple[ClassMeanings, str | None]:
    """Return the meaning of each class that matters, and the title of the pupil's if it is not plainly "pupil"."""
    title = None if wanted is None else _comparable(wanted)
    classes: defaultdict[str, list[ClassKey]] = defaultdict(list)  # by title
    meanings: ClassMeanings = {}
    for key in seen:
        text, shape_type = key
        name = parse_name(text)
        if (meaning := named_part(*key)) and title not in (name.title, _comparable(text)):
            meanings[key] = meaning
        elif name.state and (name.title in ("", "eye", "eyes") or shape_type == "state"):
            meanings[key] = ClassMeaning(name.eye, "state", name.state)
        elif shape_type != "state":
            classes[name.title or ("point" if shape_type == "point" else text.strip().lower())].append(key)
    if title is None:
        if not classes:
            return meanings, None
        title = _likeliest_pupil(classes)
    members = classes.get(title) or [key for keys in classes.values() for key in keys if _comparable(key[0]) == title]
    if not members:
        raise UserError(f"No class is named {wanted!r}. The labels have: {_listed(classes)}.")
    return meanings | _pupil_meanings(members), None if title == "pupil" else title


def _likeliest_pupil(classes: dict[str, list[ClassKey]]) -> str:
    possible = [title for title in classes if not _NOT_PUPILS & set(title.split())]
    for candidates in (
        [title for title in classes if title == "pupil"],
        [title for title in classes if "pupil" in title.split() and set(title.split()) & _NOT_PUPILS <= {"eye"}],
        [title for title in ("iris", "eye") if _is_pair_of_points(classes.get(title, []))][:1],
        [title for title in possible if len(_point_names(classes[title])) >= _RING_POINTS],
        possible if len(classes) == 1 else [],
    ):
        if len(candidates) == 1:
            return candidates[0]
        if candidates:
            break
    raise UserError(f"It is not clear which class is the pupil. Choose one with --class: {_listed(classes)}.")


def _point_names(members: list[ClassKey]) -> dict[str, ClassName]:
    return {text: parse_name(text) for text, shape_type in members if shape_type == "point"}


def _is_pair_of_points(members: list[ClassKey]) -> bool:
    """Tell whether they are like the eyes among a person's keypoints."""
    names = _point_names(members).values()
    return len(names) == len(members) <= 2 and any(name.sides for name in names)


def _pupil_meanings(members: list[ClassKey]) -> ClassMeanings:
    points = _point_names(members)
    eyes = dict(zip(points, _eyes_of(list(points.values())), strict=True))
    around = {eye: [name for text, name in points.items() if eyes[text] == eye and not name.is_centre] for eye in Eye}
    meanings: ClassMeanings = {}
    for text, shape_type in members:
        name = parse_name(text)
        eye = eyes[text] if shape_type == "point" else name.eye
        role = _point_role(name, eye, around[eye]) if shape_type == "point" else shape_type
        meanings[text, shape_type] = ClassMeaning(eye, role, name.state)
    return meanings


def _point_role(name: ClassName, eye: Eye, around: list[ClassName]) -> Role:
    """Return the role of a point, given all of its eye's points that are no centre."""
    if name.is_centre:
        return "centre"
    has_place = any(name.axes) or len(name.sides) > (0 if eye == Eye.ONLY else 1)
    if has_place and len(around) == 2 and around[0].axes == around[1].axes:
        return "end"
    return "rim" if has_place or (name.is_numbered and len(around) >= 3) else "point"


def _eyes_of(points: list[ClassName]) -> list[Eye]:
    """Return each point's eye. Beside pupil_top, pupil_left is on the rim; but left_pupil_top is of the left eye."""
    upright = [name for name in points if name.up_or_down]
    if any(not name.sides for name in upright or [name for name in points if name.is_centre]):
        return [Eye.ONLY] * len(points)
    if upright and any(len(name.sides) > 1 for name in points):  # as pupil_left_r beside pupil_top_r
        leads = any(name.side_leads for name in upright if len(name.sides) == 1)
        return [name.sides[0 if leads else -1] if name.sides else Eye.ONLY for name in points]
    # With words of their own for sideways, as nasal, the sides are left to mean eyes.
    on_rim = set() if any(name.is_sideways for name in points) else {name.up_or_down for name in upright}
    return [
        (None if "before" in on_rim else name.before) or (None if "after" in on_rim else name.after) or Eye.ONLY
        for name in points
    ]


def _listed(classes: Iterable[str]) -> str:
    titles = sorted(classes)
    shown = ", ".join(title[:_MOST_LISTED] for title in titles[:_MOST_LISTED]) or "none"
    return f"{shown}, and more" if len(titles) > _MOST_LISTED else shown
