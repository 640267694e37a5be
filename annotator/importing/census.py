"""The classes that an import has met, and the account of those that it does not use."""

from collections import Counter, defaultdict

from annotator.errors import UserError, at
from annotator.formats.classes import MAX_CLASSES, ClassKey, ClassMeanings
from annotator.formats.mapping import IGNORE, NameMap
from annotator.formats.meanings import Interpretation, interpret_classes, part_name
from annotator.formats.not_imported import Item, NotImported
from annotator.formats.reading import ImageAnnotation, LabelFile
from annotator.importing.commit import ImportResult
from annotator.wording import listed

_SAMPLES, _LEAST_SHAPES = 100, 2  # annotations that are kept, to see where a centre lies among other points
_MOST_NAMED = 8
# Each is a reason, which the names follow, and its remedy.
_UNUSED = "these are not taken for the pupil", "If one is, say so with --class NAME or --map NAME=PART"
_NO_STATE = "these tags name no state", "If one does, say so as in --map NAME=closed"
_IGNORED = "--map ignores these", "To take one, give it a part"
_NO_PLACE = "a label has no place for the part that these are", "Keep the original files"


class ClassCensus:
    def __init__(self) -> None:
        self._counts = Counter[ClassKey]()
        self._places: dict[ClassKey, str] = {}  # of the first shape
        self._settled: set[ClassKey] = set()  # from readers that have applied --class and --map themselves
        self._first_file = ""  # that has a class
        self._samples: list[ImageAnnotation] = []

    def add(self, annotation: ImageAnnotation, file: LabelFile, has_classes: bool) -> None:
        keys = [(shape.name, shape.type) for shape in annotation.shapes]
        if not has_classes:
            self._settled.update(keys)
            return
        for key in keys:
            self._counts[key] += 1
            if key not in self._places:
                self._places[key] = file.place(annotation.position)
                self._first_file = self._first_file or file.place()
        if len(self._samples) < _SAMPLES and len(keys) >= _LEAST_SHAPES:
            self._samples.append(annotation._replace(embedded=None))

    def check_size(self) -> None:
        if len(self._counts) > MAX_CLASSES:
            raise UserError(f"it has over {MAX_CLASSES:,} classes")

    def interpret(self, wanted: str | None, mapping: NameMap, result: ImportResult) -> ClassMeanings:
        """Return what each class stands for. Note in the result what was guessed, and what is not used."""
        with at(self._first_file):
            found = interpret_classes(self._counts, wanted if self._counts else None, mapping, self._samples)
        result.chosen_class = found.chosen
        parts = {key: part_name(meaning) for key, meaning in found.meanings.items()}
        result.guesses |= {key[0]: parts[key] for key in self._counts if key in found.guessed}
        unused = {name: IGNORE for name, _ in self._counts}
        result.meanings = unused | {key[0]: part for key, part in parts.items()} | result.guesses | mapping.applied
        self._count_unused(found, result.not_imported)
        return interpret_classes(self._settled, None, NameMap()).meanings | found.meanings

    def _count_unused(self, found: Interpretation, account: NotImported) -> None:
        groups: defaultdict[tuple[Item, str, str], list[ClassKey]] = defaultdict(list)
        for key in (key for key in self._counts if key not in found.meanings):
            if part := found.mapped.get(key):
                why = _IGNORED if part == IGNORE else _NO_PLACE
            else:
                why = _NO_STATE if key[1] == "state" else _UNUSED
            groups["point" if key[1] == "point" else "shape", *why].append(key)
        for (what, reason, remedy), keys in groups.items():
            names = listed(list(dict.fromkeys(name for name, _ in keys)), _MOST_NAMED)
            account.add(
                what, f"{reason}: {names}", remedy, self._places[keys[0]], sum(self._counts[key] for key in keys)
            )
