"""A user's roles and credentials, in words."""

from collections.abc import Mapping, Sequence

from annotator.accounts.grants import Grant, Invitation
from annotator.db.tables import Role, User


def describe_grant(grant: Grant) -> str:
    if grant.user.is_admin:
        return f"{grant.user.name} is an administrator."
    role = f"the role {grant.role}" if grant.role else "no role"
    datasets = ", ".join(grant.datasets) or "no dataset, since there is none yet"
    return f"{grant.user.name} has {role} in {datasets}.{_describe_kept_links(grant.invited)}"


def describe_invitation(invitation: Invitation) -> str:
    text = describe_grant(invitation.grant) if invitation.grant else f"{invitation.user.name} keeps their role."
    if invitation.other_datasets:
        text += f" This is not a new user, but the one in {', '.join(invitation.other_datasets)}."
    return text


def describe_need_of_link(user: User) -> str:
    return (
        f"{user.name} came in by a link that somebody else may have kept, so their password, sessions and tokens "
        "open no more than that person could give. Send them a link of their own, from `annotator link --user NAME`. "
        "A program needs a new token, from `annotator token`."
    )


def describe_rights(user: User, roles: Mapping[str, Role]) -> str:
    if user.is_admin:
        return "administrator"
    return ", ".join(f"{role} in {dataset}" for dataset, role in roles.items()) or "no role"


def describe_ended_tokens(names: Sequence[str]) -> str:
    return f"These tokens have ended too: {', '.join(names)}." if names else ""


def describe_new_password(ended_tokens: Sequence[str], ends_all: bool) -> str:
    exception = "" if ends_all else ", but for those that open a dataset which this one does not"
    return f"The password is set, and other browsers are signed out{exception}. {describe_ended_tokens(ended_tokens)}"


def describe_removal(user: User, invited: Sequence[User]) -> str:
    return f"{user.name} is removed.{_describe_kept_links(invited)}"


def describe_revoked(users: Sequence[User]) -> str:
    return f"These members now need a new link, from the Team tab: {_names(users)}." if users else ""


def _describe_kept_links(invited: Sequence[User]) -> str:
    advice = "`annotator password NAME` ends what came of one."
    return f" They may have kept the links of {_names(invited)}. {advice}" if invited else ""


def _names(users: Sequence[User]) -> str:
    return ", ".join(user.name for user in users)
