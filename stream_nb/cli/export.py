"""stream-nb export"""

from pathlib import Path

import click

from stream_nb.cli import output
from stream_nb.cli.options import LoadSettings, json_option, with_topic_settings


@click.command("export")
@click.argument("file", type=click.Path(path_type=Path))
@click.option(
    "--from-snapshot", is_flag=True, help="Ignore the updates log, to rescue a model that lost it."
)
@json_option
@with_topic_settings
def command(file: Path, from_snapshot: bool, as_json: bool, load: LoadSettings) -> None:
    """Back up the model to a file."""
    from stream_nb.errors import StreamNBError
    from stream_nb.worker.client import Client

    settings = load()
    with Client(settings) as client:
        # A mistyped state must not replace a good backup with an empty model.
        if not from_snapshot and not client.replica.is_founded and file.exists():
            where = ", ".join(settings.brokers) or settings.state
            raise StreamNBError(f"{where} has no model yet, so {file} is left as it is")
        version = client.export(file, from_snapshot)
    if as_json:
        output.emit_json({"model_version": version})
    else:
        name = output.printable(str(file))
        output.write(f"Wrote epoch {version.epoch}, offset {version.offset:,} to {name}.\n")
