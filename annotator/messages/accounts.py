"""A user's roles and credentials, in words."""

from collections.abc import Mapping, Sequence

from annotator.accounts.grants import Grant, Invitation
from annotator.db.tables import Role, User


def describe_grant(grant: Grant) -> str:
    if grant.user.is_admin:
        return f"{grant.user.name} is an administrator."
    role = f"the role {grant.role}" if grant.role else "no role"
    datasets = ", ".join(grant.datasets) or "no dataset, since there is none yet"
    return f"{grant.user.name} has {role} in {datasets}."


def describe_invitation(invitation: Invitation) -> str:
    text = describe_grant(invitation.grant) if invitation.grant else f"{invitation.user.name} keeps their role."
    if invitation.other_datasets:
        text += f" This is not a new user, but the one in {', '.join(invitation.other_datasets)}."
    return text


def describe_need_of_link(user: User) -> str:
    return (
        f"{user.name} came in by a link that somebody else may have kept, so their password, sessions and tokens "
        "open no more than that person could give. Send them a link of their own, from `annotator link --user NAME`."
    )


def describe_rights(user: User, roles: Mapping[str, Role]) -> str:
    if user.is_admin:
        return "administrator"
    return ", ".join(f"{role} in {dataset}" for dataset, role in roles.items()) or "no role"


def describe_ended_tokens(names: Sequence[str]) -> str:
    return f"These tokens have ended too: {', '.join(names)}." if names else ""


def describe_removal(user: User, invited: Sequence[str]) -> str:
    text = f"{user.name} is removed."
    if invited:
        text += (
            f" They may have kept the links of {', '.join(invited)}. `annotator password NAME` ends what came of one."
        )
    return text
