"""What the name of a class or a body part says, and which of a file's classes is the pupil."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

from annotator.errors import UserError
from annotator.formats.reading import Sort
from ml.pupil import Eye, State

MAX_CLASSES = 10_000
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[^\W\d_a-zA-Z]+")
_SIDES = {"left": Eye.LEFT, "l": Eye.LEFT, "right": Eye.RIGHT, "r": Eye.RIGHT}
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


@dataclass(frozen=True, slots=True)
class Name:
    title: str  # of the class, without side, number or place on the rim
    before: Eye | None  # a side that is named before the title
    after: Eye | None
    is_centre: bool
    is_numbered: bool  # or has a place on the rim
    up_or_down: str | None  # "before" or "after" the title
    state: State | None  # If the title is then empty or "eye", the name is nothing but a state.
    sides: tuple[Eye, ...]  # all that it names
    side_leads: bool  # A side comes before any place on the rim.
    axes: tuple[bool, bool]  # whether it has a word for up or down, and one other than a side for sideways


@lru_cache(4096)
def parse(name: str) -> Name:
    words = [word.lower() for word in _WORD.findall(re.sub("(?i)pupils?", " pupil ", _plain(name)))]
    known = (_SIDES, _STATES, _CENTRE, _AROUND, _FILLERS)
    own = [word for word in words if not any(word in each for each in known)]
    cut = words.index(own[0]) if own else 0
    halves = {"before": words[:cut], "after": words[cut:]}
    before, after = (next((_SIDES[word] for word in half if word in _SIDES), None) for half in halves.values())
    return Name(
        *(" ".join(own), before, after, bool(_CENTRE & set(words))),
        bool(_AROUND & set(words) or re.search(r"\d", name)),
        next((place for place, half in halves.items() if _UP_OR_DOWN & set(half)), None),
        next((_STATES[word] for word in words if word in _STATES), None),
        tuple(_SIDES[word] for word in words if word in _SIDES),
        next((word in _SIDES for word in words if word in _SIDES or word in _AROUND), False),
        (bool(_UP_OR_DOWN & set(words)), bool(_SIDEWAYS & set(words))),
    )


def _plain(name: str) -> str:
    """An accent would cut a word into pieces, of which an l or an r is a side."""
    return unicodedata.normalize("NFC", re.sub("(?<=[A-Za-z])[\u0300-\u036f]+", "", unicodedata.normalize("NFD", name)))


def state_named(text: str | None) -> State | None:
    return _STATES.get((text or "").strip().lower())


@dataclass(frozen=True)
class ClassMeaning:
    eye: Eye
    part: str  # a sort of mark, or for a point "centre", "rim", "end" (of a diameter) or "point"
    state: State | None


ClassMeanings = dict[tuple[str, Sort], ClassMeaning]


def choose(seen: Iterable[tuple[str, Sort]], wanted: str | None) -> tuple[ClassMeanings, str | None]:
    """The part that each name of the pupil's class plays, and the class's title if it is not plainly the pupil."""
    classes: defaultdict[str, list[tuple[str, Sort]]] = defaultdict(list)
    meanings: ClassMeanings = {}
    for key in seen:
        name, sort = parse(key[0]), key[1]
        if name.state and (name.title in ("", "eye", "eyes") or sort == "state"):
            meanings[key] = ClassMeaning(name.before or name.after or Eye.ONLY, "state", name.state)
        elif sort != "state":
            classes[name.title or ("point" if sort == "point" else key[0].strip().lower())].append(key)
    if wanted is not None:
        title, named = _plain(wanted).strip().lower(), (key for keys in classes.values() for key in keys)
        members = classes.get(title) or [key for key in named if _plain(key[0]).strip().lower() == title]
        if not members:
            raise UserError(f"No class is named {wanted!r}. The labels have: {_listed(classes)}.")
    elif classes:
        members = classes[title := _likeliest(classes)]
    else:
        return meanings, None
    return meanings | _roles(members), None if title == "pupil" else title


def _likeliest(classes: dict[str, list[tuple[str, Sort]]]) -> str:
    free = [title for title in classes if not _NOT_PUPILS & set(title.split())]
    for found in (
        [title for title in classes if title == "pupil"],
        [title for title in classes if "pupil" in title.split() and set(title.split()) & _NOT_PUPILS <= {"eye"}],
        *([title] * _is_pair_of_points(classes.get(title, [])) for title in ("iris", "eye")),
        [title for title in free if sum(sort == "point" for _, sort in classes[title]) >= 5],
        free * (len(classes) == 1),
    ):
        if len(found) == 1:
            return found[0]
        if found:
            break
    raise UserError(f"It is not clear which class is the pupil. Choose one with --class: {_listed(classes)}.")


def _is_pair_of_points(members: list[tuple[str, Sort]]) -> bool:
    """As the eyes are among a person's keypoints."""
    names = [parse(name) for name, sort in members if sort == "point"]
    return len(members) <= 2 and any(name.before or name.after for name in names) and len(names) == len(members)


def _roles(members: list[tuple[str, Sort]]) -> ClassMeanings:
    points = {name: parse(name) for name, sort in members if sort == "point"}
    eyes = dict(zip(points, _eyes_of(list(points.values())), strict=True))
    around: dict[Eye, list[Name]] = {eye: [] for eye in Eye}
    for text, name in points.items():
        around[eyes[text]] += [] if name.is_centre else [name]
    meanings = {}
    for key in members:
        name, part = parse(key[0]), str(key[1])
        eye = name.before or name.after or Eye.ONLY
        if part == "point":
            eye, others = eyes[key[0]], around[eyes[key[0]]]
            is_placed = any(name.axes) or len(name.sides) > (eye != Eye.ONLY)
            if name.is_centre:
                part = "centre"
            elif is_placed and len(others) == 2 and others[0].axes == others[1].axes:
                part = "end"
            elif is_placed or (name.is_numbered and len(others) >= 3):
                part = "rim"
        meanings[key] = ClassMeaning(eye, part, name.state)
    return meanings


def _eyes_of(points: list[Name]) -> list[Eye]:
    """Beside pupil_top, pupil_left is a place on the rim; but left_pupil_top is of the left eye."""
    upright = [name for name in points if name.up_or_down]
    if any(not name.sides for name in upright or [name for name in points if name.is_centre]):
        return [Eye.ONLY] * len(points)
    if upright and any(len(name.sides) > 1 for name in points):  # as pupil_left_r beside pupil_top_r
        leads = any(name.side_leads for name in upright if len(name.sides) == 1)
        return [name.sides[0 if leads else -1] if name.sides else Eye.ONLY for name in points]
    places = {name.up_or_down for name in upright}
    if any(name.axes[1] for name in points):
        places = set()  # With words of their own for sideways, as nasal, the sides are left to mean eyes.
    return [
        (None if "before" in places else name.before) or (None if "after" in places else name.after) or Eye.ONLY
        for name in points
    ]


def _listed(classes: Iterable[str]) -> str:
    titles = sorted(classes)
    return ", ".join(title[:40] for title in titles[:40]) + (", and more" if len(titles) > 40 else "") or "none"
