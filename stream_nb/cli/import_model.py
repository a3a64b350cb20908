"""stream-nb import"""

from pathlib import Path

import click

from stream_nb.cli import output
from stream_nb.cli.options import LoadSettings, json_option, with_topic_settings
from stream_nb.cli.reading import require_paths


@click.command("import")
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--replace", is_flag=True, help="Allow a model of another kind or other options.")
@json_option
@with_topic_settings
def command(file: Path, replace: bool, as_json: bool, load: LoadSettings) -> None:
    """Restore, or roll back to, an exported model.

    Running workers switch to it. What they learned since the export is dropped.
    """
    require_paths([str(file)])
    from stream_nb.worker.client import Client

    with Client(load()) as client:
        version = client.import_model(file, replace)
    if as_json:
        output.emit_json({"model_version": version})
    else:
        output.write(f"Imported {output.printable(str(file))} as epoch {version.epoch}.\n")
