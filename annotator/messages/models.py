"""Where a model came from and what became of it, in words."""

from annotator.db.tables import Comparison, ComparisonMethod, Model, ModelOrigin, ModelStatus
from annotator.models.deletion import DeletionPlan
from annotator.models.inheritance import TrainingStart
from annotator.wording import counted
from ml.models.registry import DEFAULT_MODEL

_ROUGH_BELOW = 20  # labels


def describe_model(model: Model, source: str | None = None) -> str:
    """Say where a model came from. `source` is the dataset that it was copied from, if the reader may know it."""
    if model.status == ModelStatus.DELETED:
        return "Deleted."
    if model.origin == ModelOrigin.INHERITED:
        original = f"model {model.base_id} of {source or 'another dataset'}" if model.base_id else "the folder's model"
        return f"A copy of {original}."
    base = f"It began from model {model.base_id}. " if model.origin == ModelOrigin.TRAINING and model.base_id else ""
    if model.comparison:
        return base + _describe_comparison(model.comparison, promoted=model.status == ModelStatus.PROMOTED)
    if base:
        return f"{base}Too few labels are new to that model to compare on."
    return {
        None: "",
        ModelOrigin.TRAINING: "Too few labels to compare on.",
        ModelOrigin.PIPELINE: "The pipeline's final model.",
        ModelOrigin.SELECTED: f"Model {model.copy_of}, chosen by hand.",
        ModelOrigin.REACTIVATED: f"Model {model.copy_of}, put back to work.",
    }[model.origin]


def describe_failure(model: Model) -> str:
    """Say why a model was set aside, in words that follow its title."""
    return "is no better" if model.comparison and model.comparison.get("both_fail") else "is worse"


def describe_start(start: TrainingStart, architecture: str) -> str:
    """Say what the trainings of an architecture begin from."""
    is_fast = architecture == DEFAULT_MODEL
    if start.model and (start.fast if is_fast else start.paper):
        return f"Trainings begin from model {start.model.id}."
    sentence = f"Trainings begin from {'the starter' if is_fast else 'scratch'}"
    if start.model and architecture in (start.model.architecture, DEFAULT_MODEL):
        return f"{sentence}, since model {start.model.id} has no weights that this release can train."
    return f"{sentence}."


def describe_deletion(plan: DeletionPlan) -> str:
    sentences = [f"This deletes model {plan.model.id} ({plan.model.title}) for good."]
    if plan.copies:
        numbers = sorted(copy.id for copy in plan.copies)
        sentences.append(f"The same model is also listed as {' and '.join(map(str, numbers))}.")
    if any(model.origin == ModelOrigin.INHERITED for model in (plan.model, *plan.copies)):
        sentences.append("No later training will begin from it.")
    if plan.is_in_use:
        sentences.append("It is in use, so an earlier model will take over.")
    return " ".join(sentences)


def _describe_comparison(comparison: Comparison, promoted: bool) -> str:
    incumbent = f"model {comparison['incumbent_id']}" if comparison["incumbent_id"] else "the starter"
    error, incumbent_error = comparison["error"], comparison["incumbent_error"]
    remark = ", which is close enough" if promoted and error > incumbent_error else ""
    count, method = comparison["labels"], comparison.get("method")
    basis = {
        ComparisonMethod.CROSS_VALIDATED: f"Cross-validated on {counted(count, 'label')},",
        ComparisonMethod.LEARNED: f"On {counted(count, 'label')} that it was trained on",
        ComparisonMethod.HELD_OUT: f"On {counted(count, 'unseen label')}",
    }[method or ComparisonMethod.HELD_OUT]
    sentences = [
        f"{basis} it has {comparison['correct']} right, against {comparison['incumbent_correct']} for {incumbent}.",
        f"Their errors are {error:.1f} and {incumbent_error:.1f} of 100{remark}.",
    ]
    if comparison.get("both_fail"):
        sentences.append("Both miss most of these labels: check them, label more, or train for longer.")
    elif method and count < _ROUGH_BELOW:
        sentences.append("So few labels give only a rough comparison.")
    return " ".join(sentences)
