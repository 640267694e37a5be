"""Where a model came from and what became of it, in words."""

from annotator.db.tables import Comparison, Model, ModelOrigin, ModelStatus
from annotator.models.deletion import DeletionPlan
from annotator.wording import counted


def describe_model(model: Model) -> str:
    if model.status == ModelStatus.DELETED:
        return "Deleted."
    if model.comparison:
        return _describe_comparison(model.comparison, promoted=model.status == ModelStatus.PROMOTED)
    return {
        None: "",
        ModelOrigin.TRAINING: "Too few labels to compare on.",
        ModelOrigin.PIPELINE: "The pipeline's final model.",
        ModelOrigin.SELECTED: f"Model {model.copy_of}, chosen by hand.",
        ModelOrigin.REACTIVATED: f"Model {model.copy_of}, put back to work.",
    }[model.origin]


def describe_deletion(plan: DeletionPlan) -> str:
    sentences = [f"This deletes model {plan.model.id} ({plan.model.title}) for good."]
    if plan.copies:
        numbers = sorted(copy.id for copy in plan.copies)
        sentences.append(f"The same model is also listed as {' and '.join(map(str, numbers))}.")
    if plan.is_in_use:
        sentences.append("It is in use, so an earlier model will take over.")
    return " ".join(sentences)


def _describe_comparison(comparison: Comparison, promoted: bool) -> str:
    incumbent = f"model {comparison['incumbent_id']}" if comparison["incumbent_id"] else "the starter"
    error, incumbent_error = comparison["error"], comparison["incumbent_error"]
    remark = ", which is close enough" if promoted and error > incumbent_error else ""
    return (
        f"On {counted(comparison['labels'], 'unseen label')} it has {comparison['correct']} right, "
        f"against {comparison['incumbent_correct']} for {incumbent}. "
        f"Their errors are {error:.1f} and {incumbent_error:.1f} of 100{remark}."
    )
