"""Commands for users and their rights. Whoever can run them has the workspace's files, and so may do anything."""

import click

from annotator.cli.context import open_workspace, workspace_option

_ROLES = ["labeller", "reviewer", "owner"]
_user = click.argument("name")
_datasets = click.option(
    "--dataset", "datasets", multiple=True, metavar="NAME", help="Default: all that there are now."
)


@click.command()
@click.option("--user", metavar="NAME", help="A new name makes a new user. Default: the first administrator.")
@click.option(
    "--dataset", "datasets", multiple=True, metavar="NAME", help="Needed for a new user, if there are several."
)
@click.option("--role", type=click.Choice(_ROLES), help="Default for a new user: labeller.")
@workspace_option
def link(user: str | None, datasets: tuple[str, ...], role: str | None) -> None:
    """Print a one-time link that invites a user, or lets one in who has no password at hand."""
    from annotator.accounts import users
    from annotator.accounts.links import sign_in_link

    workspace = open_workspace()
    with workspace.database.writing() as session:
        person = users.first_admin(session) if user is None else users.add_user(session, user)
        if person.name == users.FIRST_USER:
            users.first_admin(session)
        if role or datasets or users.is_unused(session, person):
            click.echo(users.invite(session, person, datasets, role), err=True)
        address = sign_in_link(workspace, session, person)
    click.echo(address)


@click.command()
@workspace_option
def users() -> None:
    """List the users, with their roles and tokens."""
    from sqlalchemy import select

    from annotator.accounts.tokens import tokens_of
    from annotator.accounts.users import roles_of
    from annotator.db.datasets import all_datasets
    from annotator.db.tables import User

    with open_workspace().database.reading() as session:
        names = {dataset.id: dataset.name for dataset in all_datasets(session)}
        for user in session.scalars(select(User).where(User.removed_at.is_(None)).order_by(User.name)):
            roles = (
                ["administrator"]
                if user.is_admin
                else [f"{role} in {names[id_]}" for id_, role in roles_of(session, user).items()]
            )
            click.echo(
                f"{user.name}: {', '.join(roles or ['no role'])}"
                + "".join(f"; token {each.name}" for each in tokens_of(session, user))
            )


@click.command()
@_user
@click.argument("role", type=click.Choice([*_ROLES, "admin", "none"]))
@_datasets
@workspace_option
def role(name: str, role: str, datasets: tuple[str, ...]) -> None:
    """Give a user a role, or take it away."""
    from annotator.accounts.users import get_user, grant

    with open_workspace().database.writing() as session:
        said = grant(session, get_user(session, name), datasets, role)
    click.echo(said)


@click.command()
@_user
@workspace_option
def password(name: str) -> None:
    """Set a user's password, which ends their sessions."""
    from annotator.accounts.passwords import set_password
    from annotator.accounts.tokens import tokens_of
    from annotator.accounts.users import get_user

    workspace = open_workspace()
    with workspace.database.reading() as session:
        user = get_user(session, name)
        tokens = ", ".join(str(each.name) for each in tokens_of(session, user))
    set_password(workspace, user, click.prompt("New password", hide_input=True, confirmation_prompt=True))
    click.echo(f"{name} has the new password, and is signed out everywhere.")
    if tokens:
        click.echo(f"Their tokens still work: {tokens}. Revoke one with `annotator token NAME --user USER --revoke`.")


@click.command()
@_user
@workspace_option
def remove_user(name: str) -> None:
    """End a user's sessions, tokens and roles. Their labels stay."""
    from annotator.accounts import users

    with open_workspace().database.writing() as session:
        users.remove_user(session, users.get_user(session, name))
    click.echo(f"{name} is removed.")


@click.command()
@_user
@click.option("--user", metavar="NAME", help="Whose rights it has. Default: the first administrator.")
@click.option("--revoke", is_flag=True)
@workspace_option
def token(name: str, user: str | None, revoke: bool) -> None:
    """Print a new token for the HTTP API, or revoke one."""
    from annotator.accounts import tokens, users

    with open_workspace().database.writing() as session:
        person, said = users.get_user(session, user) if user else users.first_admin(session), f"{name} is revoked."
        if revoke:
            tokens.revoke_token(session, person, name)
        else:
            said = tokens.add_token(session, person, name)
    click.echo(said)
