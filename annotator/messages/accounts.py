"""Changes to a user's roles, in words."""

from annotator.accounts.users import Grant, Invitation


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
