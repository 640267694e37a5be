"""What an erasure or a purge does, and what is left to do, in words."""

from collections.abc import Iterable, Iterator, Sequence

from annotator.admin.erasing.remains import Remains
from annotator.admin.erasing.remotes import Remote
from annotator.admin.erasure import ErasureResult
from annotator.admin.purge import PurgePlan, PurgeResult
from annotator.db.tables import Frame
from annotator.wording import counted

_MOST_LISTED = 20  # frames
_BEYOND = "Exports, the files that were imported, backups and other clones are beyond this workspace."


def describe_erasure(result: ErasureResult) -> str:
    name, frames = result.remains.dataset, counted(result.frames, "frame")
    done = f"Erased {frames} from {name}, with every revision of their labels."
    if result.is_repeated:
        done = f"The subject's {frames} had been erased from {name} before, and that erasure is finished."
    if result.unlisted:
        done += f" Their recordings went whole, and with those {counted(result.unlisted, 'unlisted frame')}."
    in_clones = "In a clone, erase the subject and purge too."
    return "\n".join([done, *_remains(result.remains), f"{_BEYOND} {in_clones}"])


def describe_deletion(result: ErasureResult) -> str:
    name = result.remains.dataset
    done = f"{name} had been deleted before, and that is finished." if result.is_repeated else f"{name} is deleted."
    return "\n".join([done, *_remains(result.remains), f"{_BEYOND} In a clone, delete it and purge too."])


def describe_plan(plan: PurgePlan) -> list[str]:
    """Say what a purge will do in the workspace itself."""
    if plan.is_deleted:
        lines = [
            f"{plan.dataset} is taken out of every version and out of DVC's cache, with its labels, scores and models.",
            "No version is deleted, and the other datasets keep their frames and labels.",
        ]
    else:
        lines = [
            f"Whoever was erased from {plan.dataset} is taken out of every version, DVC's cache and results/. "
            "No version is deleted, and everybody else's frames and labels stay.",
            "Versions lose the models that learned from erased labels, and the reports that show those subjects.",
        ]
    if own := [model for model in plan.models if model not in plan.of_other_datasets]:
        lines.append(f"These models learned from them too, and are deleted: {_joined(own)}.")
    if plan.of_other_datasets:
        lines.append(
            f"These models of other datasets began from a model that learned from what was erased, and are deleted: "
            f"{_joined(plan.of_other_datasets)}. Those datasets can train again on their own labels."
        )
    return lines


def describe_remotes(remotes: Iterable[Remote]) -> str:
    return ", ".join(f"the {remote.tool} remote {remote.name} ({remote.address})" for remote in remotes)


def describe_purge(result: PurgeResult) -> str:
    name, remotes = result.plan.dataset, result.plan.remotes
    where = "DVC's cache and remotes" if result.with_remotes and remotes else "DVC's cache"
    lines = [f"Purged {name}: deleted {counted(result.files, 'file')} from {where}."]
    if result.versions:
        lines.append(f"Versions that were rewritten: {_joined(result.versions)}.")
    if result.models:
        lines.append(f"Models that were deleted: {_joined(result.models)}.")
    if result.incomplete:
        lines.append(
            f"Not purged, since some of their files are missing or damaged: {_joined(result.incomplete)}. "
            "Purge again with --remotes, or after `dvc fetch --all-tags` or `annotator backup DIR --bring-back`. "
            "If they are nowhere, give a version up with `git tag -d NAME`."
        )
    if result.outside_cache:
        lines.append(
            f"DVC's cache in {result.outside_cache} has other snapshots of {name} that may hold the same. They are "
            "another workspace's, or never became a version. If no other uses that cache, run `dvc gc --all-tags -w`."
        )
    if result.with_remotes:
        lines += _about_remotes(result)
    elif remotes:
        command = f"`annotator purge --dataset {name} --remotes`"
        lines.append(f"Not touched: {describe_remotes(remotes)}. What was pushed is still there, until {command}.")
    if result.plan.backups:
        lines.append(f"What was backed up is in {_named('backup', result.plan.backups)}, until you back up again.")
    in_clones = (
        "In a clone, run `git pull --no-rebase && git fetch --tags --force`, and then erase and purge there too."
    )
    return "\n".join([*lines, f"{_BEYOND} {in_clones}"])


def _about_remotes(result: PurgeResult) -> Iterator[str]:
    if purged := [remote for remote in result.plan.remotes if remote not in (*result.empty, *result.with_others)]:
        yield f"Also purged: {describe_remotes(purged)}."
    if result.empty:
        yield f"No file was found on {describe_remotes(result.empty)}. If it is not mounted, mount it and purge again."
    if result.with_others:
        yield (
            f"Purged of your versions, but not of others' snapshots of {result.plan.dataset} that may hold the same: "
            f"{describe_remotes(result.with_others)}. Those are of a colleague who has not run `git push`, or of "
            "another workspace. Whoever pushed them can erase and purge with --remotes."
        )


def _remains(remains: Remains) -> Iterator[str]:
    if remains.lookalikes:
        yield f"These frames stay, and are the same images or look like them: {_listed(remains.lookalikes)}."
    if remains.mentions:
        yield f"These frames stay, with the name in a folder, an attribute or a comment: {_listed(remains.mentions)}."
    if remains.shared:
        places = (f"{counted(count, 'frame')} of {dataset}" for dataset, count in sorted(remains.shared.items()))
        yield f"The same image files stay for {_joined(places)}."
    holders = {
        _named("version", remains.versions): remains.versions,
        f"DVC's cache in {remains.cache}": remains.cache,
        f"the pipeline's models in {remains.results}": remains.results,
        _named("model", remains.models): remains.models,
    }
    purge = f"`annotator purge --dataset {remains.dataset}`"
    if places_left := [place for place, is_left in holders.items() if is_left]:
        yield f"What was erased is still in {'; '.join(places_left)}. Clear it with {purge}, or on the page Versions."
    if remains.fault:
        yield f"Versions and DVC's cache could not be looked through. Mend this, and run {purge}: {remains.fault}"
    if remains.remotes:
        yield f"What was pushed is on {describe_remotes(remains.remotes)}, until you purge with --remotes."
    if remains.backups:
        yield f"What was backed up is in {_named('backup', remains.backups)}, until you purge and then back up again."
    if remains.uploads:
        yield f"Uploads that are not imported were not looked into: {_joined(remains.uploads)}."
    if remains.write_ahead_log:
        yield (
            f"PostgreSQL's log, {remains.write_ahead_log} on its server, has the deleted rows until it is reused. "
            "So have that log's archives and replicas."
        )


def _listed(frames: Sequence[Frame]) -> str:
    titles = [f"{frame.title} ({frame.subject.name if frame.subject else 'no subject'})" for frame in frames]
    more = f", and {len(titles) - _MOST_LISTED:,} more" if len(titles) > _MOST_LISTED else ""
    return "; ".join(titles[:_MOST_LISTED]) + more


def _named(noun: str, items: Sequence[object]) -> str:
    return f"the {noun if len(items) == 1 else noun + 's'} {_joined(items)}"


def _joined(items: Iterable[object]) -> str:
    return ", ".join(map(str, items))
