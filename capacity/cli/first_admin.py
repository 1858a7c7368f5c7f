import click

from capacity.cli.environment import migrate, start_django
from capacity.errors import HeadroomError


@click.command()
def first_admin() -> None:
    """Make the first admin of a production installation, and print the password once."""
    start_django()
    migrate()
    from capacity.access.accounts import create_first_admin

    login = create_first_admin()
    if login is None:
        raise HeadroomError(
            "there is an admin already: `headroom manage changepassword NAME` sets a password"
        )
    click.echo(f"Sign in as {login[0]} with the password {login[1]}")
