"""stream-nb resume"""

import click

from stream_nb.cli.options import LoadSettings, json_option, with_topic_settings
from stream_nb.cli.pause import set_paused


@click.command("resume")
@json_option
@with_topic_settings
def command(as_json: bool, load: LoadSettings) -> None:
    """Learn again, starting with the labels that waited."""
    set_paused(load, False, as_json)
