"""What an erasure did and what is left to do, in words."""

from annotator.admin.erasure import ErasedSubject
from annotator.wording import counted


def describe_erasure(erased: ErasedSubject) -> str:
    dataset = erased.dataset
    lines = [f"Erased {counted(erased.frames, 'frame')} from {dataset}, with every revision of their labels."]
    if erased.shared:
        where, frames = ", ".join(sorted(erased.shared)), counted(erased.shared.total(), "frame")
        lines.append(f"The same images are also filed otherwise, in {where}, and stay for {frames} there.")
    if erased.models:
        purge = f"Purge each with `annotator delete-model NUMBER --dataset {dataset}`."
        lines.append(f"Models that learned from them: {', '.join(map(str, erased.models))}. {purge}")
    if erased.snapshot_error:
        lines.append(f"The snapshot still holds them: {erased.snapshot_error}")
    if tags := " ".join(erased.versions):
        drop = f"Drop them with `git tag -d {tags}` and `git push --delete origin {tags}`."
        lines.append(f"Versions that hold them, or may, with their folds' models: {tags}. {drop}")
    if erased.has_snapshot or erased.versions:
        lines.append(
            f"DVC's cache, its remotes and results/{dataset} hold them too. Delete results/{dataset}/dealt.json, make "
            "a new version, and then run `dvc gc --workspace --all-tags --cloud` (without a remote, leave out --cloud)."
        )
    lines.append("Exports, backups and other clones are beyond this workspace: erase the subject there too.")
    return "\n".join(lines)
