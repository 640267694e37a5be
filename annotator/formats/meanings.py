"""Which of a file's classes and points are the pupil, and in what role: as `--map` and `--class` say, or by a guess."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from statistics import median

import numpy as np

from annotator.errors import UserError
from annotator.formats.classes import (
    BARE_CENTRE,
    BY_PLACE,
    SIDES,
    ClassKey,
    ClassMeaning,
    ClassMeanings,
    ClassName,
    Role,
    comparable,
    fits_part,
    named_part,
    parse_name,
    state_named,
)
from annotator.formats.mapping import CLASS_PARTS, IGNORE, OTHER_PARTS, NameMap
from annotator.formats.reading import ImageAnnotation
from annotator.formats.writing import class_of
from annotator.wording import listed
from ml.geometry.ellipses import ring_ellipse
from ml.pupil import NAMED_PARTS, Eye, Point

_MOST_LISTED, _MOST_MEMBERS = 40, 4  # classes in a message, and names of each
_RING_POINTS = 5  # So many keypoints of one class are taken to surround a pupil.
_NOT_PUPIL = re.compile(  # in a title
    r"eye|lids?\b|iris|sclera|limbus|corner|canth|glint|reflect|purkinje|background|nose|snout|whisker|mouth|tongue"
    r"|\b(e|cr|led|face|ear|paw|body|tail|no|non|not|without)\b"
)
_PUPIL_WORDS = ("pupil", "зрачок", "瞳", "동공")  # The first is also in pupila, pupille and pupilla.
_LIKE_PUPIL = ("p", "pup")
_MOST_OFF_CENTRE, _CLICK = 0.05, 1  # diameters plus pixels, of a centre from the middle of its own rim
_LEAST_MOVE = 3  # pixels, for it to be no unsteady hand
_MOST_OVAL = 1.7  # Lids are flatter.
_SOME_SIZE = 640, 480  # to compare the shares of an image that has not been read yet

Families = dict[str, list[ClassKey]]  # classes that differ only in side, number or place, by their title


@dataclass
class Interpretation:
    meanings: ClassMeanings = field(default_factory=dict)
    chosen: str | None = None  # the pupil's class, if it is not plainly "pupil"
    guessed: set[ClassKey] = field(default_factory=set)  # points whose names do not say that they are the pupil's
    mapped: dict[ClassKey, str] = field(default_factory=dict)  # their PART


def interpret_classes(
    seen: Iterable[ClassKey], wanted: str | None, mapping: NameMap, samples: Sequence[ImageAnnotation] = ()
) -> Interpretation:
    """Return the meaning of each class that matters. The samples show where points lie whose names say little."""
    title = None if wanted is None else comparable(wanted)
    found, families, pupil = Interpretation(), defaultdict(list), []
    for key in seen:
        text, shape_type = key
        name = parse_name(text)
        if part := mapping.get(text):
            found.mapped[key] = part
            if part == "pupil" and shape_type != "state":
                pupil.append(key)
            elif meaning := _mapped_meaning(key, part):
                found.meanings[key] = meaning
        elif (meaning := named_part(*key)) and title not in (name.title, comparable(text)):
            found.meanings[key] = meaning
        elif name.state and (name.title in ("", "eye", "eyes") or shape_type == "state"):
            found.meanings[key] = ClassMeaning(name.eye, "state", name.state)
        elif shape_type != "state":
            families[name.title or (name.family if shape_type == "point" else comparable(text))].append(key)
    said = {meaning.role for meaning in found.meanings.values()} - {"state", "named part"}
    if title is not None:
        pupil += _named(families, title, found.mapped)
    elif not pupil and families and (title := _likeliest_pupil(families, said)):
        pupil = families[title]
    if title not in (None, "pupil", BY_PLACE) and pupil:
        found.chosen = pupil[0][0].strip() if len({text for text, _ in pupil}) == 1 else title
    found.meanings |= _pupil_meanings(pupil)
    _check_sides({key: found.meanings[key] for key in pupil}, samples)
    _check_numbered_pair({key: found.meanings[key] for key in pupil if key not in found.mapped})
    found.meanings |= _companions(found.meanings, families, samples)
    _count_rims(found.meanings, found.mapped)
    unsaid = (key for key, meaning in found.meanings.items() if meaning.role in ("centre", "rim", "end"))
    found.guessed = {key for key in unsaid if key not in found.mapped and "pupil" not in key[0].lower()}
    return found


def part_name(meaning: ClassMeaning) -> str:
    """Spell a meaning as --map does."""
    roles = {"state": meaning.state, "named part": meaning.part, "centre": "centre", "rim": "rim", "end": "rim"}
    part = roles.get(meaning.role) or "pupil"
    return part if meaning.eye == Eye.ONLY else f"{meaning.eye}_{part}"


def _mapped_meaning(key: ClassKey, given: str) -> ClassMeaning | None:
    """Return None for what is to be ignored, or is a part that a label has no place for."""
    text, shape_type = key
    first, _, rest = given.replace(" ", "_").replace("-", "_").partition("_")
    eye, part = (SIDES[first], rest or "pupil") if first in SIDES else (Eye.ONLY, given)
    part = {"center": "centre"}.get(part, part)
    if state := state_named(part):
        return ClassMeaning(eye, "state", state)
    if part not in CLASS_PARTS:
        advice = f"Choose from: {', '.join(CLASS_PARTS)}. A side goes in front, as in left_rim."
        raise UserError(f"--map calls the class {text!r} {given!r}, which is no part. {advice}")
    if part == IGNORE or (part in OTHER_PARTS and part not in NAMED_PARTS):
        return None
    if part in NAMED_PARTS and fits_part(part, shape_type):
        return ClassMeaning(eye, "named part", part=part)
    if part == "pupil" and shape_type != "state":
        return ClassMeaning(eye, shape_type)
    if part in ("centre", "rim") and shape_type == "point":
        return ClassMeaning(eye, "centre" if part == "centre" else "rim")
    if part == "rim" and shape_type != "state":
        return ClassMeaning(eye, shape_type)
    drawn = "a tag" if shape_type == "state" else f"drawn as {shape_type}"
    raise UserError(f"--map calls the class {text!r} {given!r}, which it cannot be: it is {drawn}.")


def _named(families: Families, title: str, mapped: Collection[ClassKey]) -> list[ClassKey]:
    everything = [key for keys in families.values() for key in keys]
    members = families.get(title) or [key for key in everything if comparable(key[0]) == title]
    if not members and title == "point":
        members = [key for key in everything if key[1] == "point" and not parse_name(key[0]).title]
    if not members and not any(title in (comparable(text), parse_name(text).title) for text, _ in mapped):
        raise UserError(f"No class is named {title!r}. The labels have: {_titles(families)}.")
    return members


def _likeliest_pupil(families: Families, said: Collection[Role]) -> str | None:
    """Return its title. Where --map has named a part of the pupil, only a class that is called so is added."""
    possible = [title for title in families if not _NOT_PUPIL.search(title)]
    called_so = [title for title in families if any(word in title for word in _PUPIL_WORDS)]
    by_name = [
        [title for title in families if title == "pupil"],
        [title for title in called_so if not _NOT_PUPIL.search(re.sub(r"eye(?!lid)", "", title))],
    ]
    rings = {title: len(_point_names(families[title])) for title in possible}
    has_lids = any(re.search("lid|eye|corner|canth", title) for title in families)
    others = [title for title in families if title != BARE_CENTRE] or list(families)
    if len(others) == 1 and _is_any_three(families[others[0]]):
        others = []
    by_elimination = [
        [title for title in ("iris", "eye") if _is_pair_of_points(families.get(title, []))][:1],
        [title for title in _LIKE_PUPIL if rings.get(title, 0) >= 3],
        [title for title in possible if rings[title] >= _RING_POINTS],
        [title for title in possible if rings[title] >= 3 and has_lids and _is_nameless(families[title])],
        [title for title in others if len(others) == 1 and (title in possible or _is_nameless(families[title]))],
    ]
    candidates = next(filter(None, by_name if said else by_name + by_elimination), [])
    if len(candidates) == 1 or said:
        return candidates[0] if len(candidates) == 1 else None
    raise UserError(
        f"It is not clear which class is the pupil. Choose one with --class: {_titles(families)}. "
        "Or say what each means, as in --map 'edge*=rim'."
    )


def _is_any_three(family: list[ClassKey]) -> bool:
    """Tell whether it is three points with nothing but numbers. They lie on a circle even if two are eye corners."""
    names = _point_names(family).values()
    return len(names) == 3 and all(not name.title and name.family in ("point", "bodypart") for name in names)


def _check_sides(pupil: ClassMeanings, samples: Sequence[ImageAnnotation]) -> None:
    """Refuse to guess where the left of two points lies on the image's left, which a face's left eye does not."""
    sides = {meaning.eye: key for key, meaning in pupil.items() if meaning.role == "point"}
    if len(pupil) != 2 or sides.keys() != {Eye.LEFT, Eye.RIGHT}:
        return
    (left, _), (right, _) = keys = sides[Eye.LEFT], sides[Eye.RIGHT]
    if left == class_of(Eye.LEFT) or parse_name(left).title in ("eye", "iris"):  # Our exports, and people's keypoints.
        return
    pairs = [points for sample in samples if len(points := _points_of(sample, keys)) == 2]
    if pairs and all(points[keys[0]].x < points[keys[1]].x for points in pairs):
        raise UserError(
            f"{left!r} lies on the image's left, where a face has its right eye. If it and {right!r} are the ends of "
            f"one pupil, give --map '{left}=rim' --map '{right}=rim'. If they are a face's eyes, give the subject's "
            f"own sides, as in --map '{left}=right' --map '{right}=left'."
        )


def _check_numbered_pair(pupil: ClassMeanings) -> None:
    """Refuse to guess whether pupil1 and pupil2 are two eyes."""
    names = [text for (text, _), meaning in pupil.items() if (meaning.role, meaning.eye) == ("point", Eye.ONLY)]
    if len(names) == len(pupil) == 2 and all(parse_name(text).is_numbered for text in names):
        one, other = names
        raise UserError(
            f"{one!r} and {other!r} may be the ends of one pupil, or a face's two. For the first, give "
            f"--map '{one}=rim' --map '{other}=rim'. For the second, give --map '{one}=pupil' --map '{other}=pupil'."
        )


def _points_of(sample: ImageAnnotation, keys: Collection[ClassKey]) -> dict[ClassKey, Point]:
    size = sample.size or _SOME_SIZE
    shapes = (shape for shape in sample.shapes if shape.type == "point" and (shape.name, shape.type) in keys)
    return {(shape.name, shape.type): shape.convert(shape.data, *size) for shape in shapes if shape.convert}


def _is_nameless(family: list[ClassKey]) -> bool:
    """Tell whether its names are only numbers, places and words such as "point"."""
    return not parse_name(family[0][0]).title


def _companions(meanings: ClassMeanings, families: Families, samples: Sequence[ImageAnnotation]) -> ClassMeanings:
    """Find the rim of a lone centre, or the centre of a lone rim, among points that are named for nothing else."""
    centres = [key for key, meaning in meanings.items() if meaning.role in ("centre", "point")]
    rim = [key for key, meaning in meanings.items() if meaning.role == "rim"]
    unused = {title: keys for title, keys in families.items() if meanings.keys().isdisjoint(keys)}
    if rim and not centres and _surrounds(rim, bare := unused.get(BARE_CENTRE, []), samples):
        return _pupil_meanings(bare)
    if rim or not centres:
        return {}
    possible = (keys for title, keys in unused.items() if not _NOT_PUPIL.search(title) and _is_nameless(keys))
    rings = [keys for keys in possible if _surrounds(keys, centres, samples)]
    if len(rings) > 1:
        rings = [keys for keys in rings if parse_name(keys[0][0]).family in (*_LIKE_PUPIL, "edge", "rim")]
    return _pupil_meanings(rings[0]) if len(rings) == 1 else {}


def _surrounds(rim: list[ClassKey], centres: list[ClassKey], samples: Sequence[ImageAnnotation]) -> bool:
    """Tell whether the points mostly lie around the centre, as a pupil's rim does and lids do not."""
    on_rim = {key: meaning.eye for key, meaning in _pupil_meanings(rim).items() if key[1] == "point"}
    offsets, ovals, tracks = [], [], defaultdict(list)
    for sample in samples:
        points = _points_of(sample, {*on_rim, *centres})
        middles = [points[key] for key in centres if key in points]
        for eye in Eye if middles else ():
            ring = np.array([point for key, point in points.items() if on_rim.get(key) == eye])
            if len(ring) >= 3 and np.abs(ring).max() < 2**31 and (ellipse := ring_ellipse(ring)):
                middle = min(middles, key=ellipse.centre.distance)
                offsets.append((middle.distance(ellipse.centre) - _CLICK) / ellipse.diameter)
                tracks[eye].append((middle, ellipse.centre))
                ovals.append(ellipse.rx / ellipse.ry)
    is_around = bool(offsets) and median(offsets) <= _MOST_OFF_CENTRE and median(ovals) <= _MOST_OVAL
    return is_around and not any(map(_stays_behind, tracks.values()))


def _stays_behind(track: list[tuple[Point, Point]]) -> bool:
    """Tell whether a ring stays where it is while the centre moves, as lids do. Each pair has the centre first."""
    points = np.array(track)
    centre_moves, ring_moves = np.median(np.hypot(*(points - np.median(points, axis=0)).T), axis=1)
    return bool(centre_moves > _LEAST_MOVE and ring_moves < centre_moves / 2)


def _count_rims(meanings: ClassMeanings, mapped: Collection[ClassKey]) -> None:
    """Note how many points each rim has. Two that are all that --map gives of a pupil are the ends of a diameter."""
    for eye in Eye:
        rim = [key for key, meaning in meanings.items() if (meaning.eye, meaning.role) == (eye, "rim")]
        roles = [meaning.role for meaning in meanings.values() if meaning.eye == eye and meaning.role != "state"]
        role: Role = "end" if roles == ["rim", "rim"] and all(key in mapped for key in rim) else "rim"
        meanings.update({key: meanings[key]._replace(role=role, rim_points=len(rim)) for key in rim})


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
    is_side_last = not any(name.before for name in points)
    middles = [name for name in points if name.is_centre or (is_side_last and not name.is_numbered)]
    if any(not name.sides for name in upright or middles):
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


def _titles(families: Families) -> str:
    """List them, with the names that --map needs. A class that is alone in its family keeps its own spelling."""
    entries = []
    for title, keys in families.items():
        names = list(dict.fromkeys(text.strip() for text, _ in keys))
        entries.append(names[0] if len(names) == 1 else f"{title} ({listed(names, _MOST_MEMBERS)})")
    return listed(sorted(entries, key=str.lower), _MOST_LISTED) or "none"
