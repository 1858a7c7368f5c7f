"""The group that each module adds its commands to, and an option of those that read no settings."""

import click


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="kube-headroom", prog_name="headroom")
def headroom() -> None:
    """Keep room on Kubernetes for the pods that you will need next. To see how, run `headroom demo`."""


machine_types_option = click.option(
    "--machine-types",
    metavar="FILE",
    envvar="HEADROOM_MACHINE_TYPES",
    help="A CSV file of machine types and their prices, to foresee new nodes.",
)
