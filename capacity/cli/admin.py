"""Commands that work on the database."""

import re

import click

from capacity.cli.environment import apply_flags, data_dir_option, migrate, start_django
from capacity.errors import HeadroomError


@click.command()
@click.argument("name")
@click.option("--role", type=click.Choice(["viewer", "editor", "admin"]), default="viewer", show_default=True)
@click.option("--days", type=click.IntRange(1, 3650), default=90, show_default=True, help="Until it expires.")
@data_dir_option
def token(name: str, role: str, days: int, data_dir: str | None) -> None:
    """Print a new API token. It cannot be shown again."""
    if not re.fullmatch(r"[^\x00-\x1f]{1,100}", name.strip()):
        raise HeadroomError("a token's name is one line of 1 to 100 characters: choose another")
    apply_flags(data_dir=data_dir)
    start_django()
    migrate()
    from datetime import timedelta

    from capacity.models import Role
    from capacity.services.accounts import issue_service_token

    click.echo(issue_service_token(name.strip(), Role(role), timedelta(days=days)))


@click.command(context_settings={"ignore_unknown_options": True}, add_help_option=False)
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def manage(arguments: tuple[str, ...]) -> None:
    """Run one of Django's commands, such as changepassword."""
    import os

    from django.core.management import execute_from_command_line

    os.environ["DJANGO_SETTINGS_MODULE"] = "capacity.site.settings"
    execute_from_command_line(["headroom manage", *arguments])
