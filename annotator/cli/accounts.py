"""Commands for users and their rights. Whoever can run them has the workspace's files, and so may do anything."""

from functools import partial

import click

from annotator.cli.context import open_workspace, workspace_option

_ROLES = ["labeller", "reviewer", "owner"]
_datasets_option = partial(click.option, "--dataset", "datasets", multiple=True, metavar="NAME")


@click.command()
@click.option("--user", metavar="NAME", help="A new name makes a new user. Default: the first administrator.")
@_datasets_option(help="Needed for a new user, if there are several.")
@click.option("--role", type=click.Choice(_ROLES), help="Default for a new user: labeller.")
@workspace_option
def link(user: str | None, datasets: tuple[str, ...], role: str | None) -> None:
    """Print a one-time link that invites a user, or lets one in who has no password at hand."""
    from annotator.accounts import grants, users
    from annotator.accounts.links import sign_in_link
    from annotator.messages.accounts import describe_invitation
    from annotator.wording import caseless

    workspace = open_workspace()
    with workspace.database.writing() as session:
        person = users.first_admin(session) if user is None else users.add_user(session, user)
        if caseless(person.name) == users.FIRST_USER:
            users.first_admin(session)  # In a workspace without an administrator, this user becomes one.
        if role or datasets or users.is_unused(session, person):
            click.echo(describe_invitation(grants.invite(session, person, datasets, role)), err=True)
        address = sign_in_link(workspace, session, person)
    click.echo(address)


@click.command()
@workspace_option
def users() -> None:
    """List the users, with their roles and tokens."""
    from annotator.accounts.tokens import tokens_of
    from annotator.accounts.users import all_users
    from annotator.messages.accounts import describe_rights

    with open_workspace().database.reading() as session:
        for user, roles in all_users(session).items():
            tokens = "".join(f"; token {token.name}" for token in tokens_of(session, user))
            click.echo(f"{user.name}: {describe_rights(user, roles)}{tokens}")


@click.command()
@click.argument("name")
@click.argument("role", type=click.Choice([*_ROLES, "admin", "none"]))
@_datasets_option(help="Default: all that there are now.")
@workspace_option
def role(name: str, role: str, datasets: tuple[str, ...]) -> None:
    """Give a user a role, or take it away."""
    from annotator.accounts.grants import grant
    from annotator.accounts.users import get_user
    from annotator.messages.accounts import describe_grant, describe_need_of_link

    with open_workspace().database.writing() as session:
        granted = grant(session, get_user(session, name), datasets, role)
    click.echo(describe_grant(granted))
    if granted.needs_link:
        click.echo(describe_need_of_link(granted.user))


@click.command()
@click.argument("name")
@workspace_option
def password(name: str) -> None:
    """Set a user's password, which ends their sessions, tokens and links."""
    from annotator.accounts.passwords import set_password
    from annotator.accounts.users import get_user
    from annotator.messages.accounts import describe_ended_tokens

    workspace = open_workspace()
    with workspace.database.reading() as session:
        user = get_user(session, name)
    ended = set_password(workspace, user, click.prompt("New password", hide_input=True, confirmation_prompt=True))
    click.echo(f"{user.name} has the new password, and is signed out everywhere.")
    if ended:
        click.echo(describe_ended_tokens(ended))


@click.command()
@click.argument("name")
@workspace_option
def remove_user(name: str) -> None:
    """End a user's sessions, tokens and roles. Their labels stay."""
    from annotator.accounts import grants, scopes, users
    from annotator.messages.accounts import describe_removal

    with open_workspace().database.writing() as session:
        grants.remove_user(session, user := users.get_user(session, name))
        invited = scopes.invited_by(session, user)
    click.echo(describe_removal(user, invited))


@click.command()
@click.argument("name")
@click.option("--user", metavar="NAME", help="Whose rights it has. Default: the first administrator.")
@click.option("--revoke", is_flag=True)
@workspace_option
def token(name: str, user: str | None, revoke: bool) -> None:
    """Print a new token for the HTTP API, or revoke one."""
    from annotator.accounts import tokens, users

    with open_workspace().database.writing() as session:
        person = users.get_user(session, user) if user else users.first_admin(session)
        if revoke:
            tokens.revoke_token(session, person, name)
            output = f"{name} is revoked."
        else:
            output = tokens.add_token(session, person, name)
    click.echo(output)
