"""`isoup broker`."""

from contextlib import closing, suppress
from pathlib import Path
from typing import Annotated

import typer

from isoup.pipelines.cli.cluster_options import DEFAULT_PORT
from isoup.pipelines.cli.signals import unwinding_on_signals
from isoup.pipelines.cli.terminal import progress_bar, say

STARTING = "Starting Kafka (the first start downloads 45 MB)"


def broker(
    port: Annotated[
        int, typer.Option(min=1, max=65535, metavar="PORT", help="The port on 127.0.0.1.")
    ] = DEFAULT_PORT,
    data: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", file_okay=False, help="Keep topics here. Without it they end with the broker."
        ),
    ] = None,
    topic: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A topic of your own to create. Repeatable.")
    ] = None,
) -> None:
    """Run a single-node Apache Kafka on loopback until Ctrl-C."""
    from isoup.pipelines.runtime.kafka.local.broker import LocalBroker
    from isoup.pipelines.runtime.kafka.topics import Topic, create, log_config, topic_name

    topics = [Topic(topic_name(name), 1, log_config(days=7)) for name in set(topic or ())]
    with suppress(KeyboardInterrupt), unwinding_on_signals(), closing(LocalBroker(port, data)) as node:
        with progress_bar() as progress:
            progress.add_task(STARTING, total=None)
            node.start()
        if topics:
            create(node.cluster.connect(), topics)
        say(f"Kafka is ready at {node.address}. Ctrl-C stops it.")
        node.join()
