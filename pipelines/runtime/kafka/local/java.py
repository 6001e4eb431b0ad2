"""Apache Kafka's own jars, fetched once, and a Java to run them."""

import hashlib
import os
import shutil
from collections.abc import Callable
from functools import cache
from pathlib import Path

import jgo
from jgo.constants import MAVEN_CENTRAL_URL
from jgo.env import Environment, EnvironmentBuilder
from jgo.maven import MavenContext
from jgo.util.java import JavaLocator
from platformdirs import user_cache_path

from isoup.learners.errors import UserError

VERSION = "4.4.0"
ARTIFACTS = f"org.apache.kafka:kafka_2.13:{VERSION}+org.slf4j:slf4j-simple:1.7.36"
DIGEST = "cdb7b6cfff2ba96145f9cc49a89f9b50a9b68a342eb97fd3925c28acd87d172c"  # of all the jars, by name
FLAGS = [
    "-Xms64m",
    "-Xmx512m",
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",
    "-XX:-UsePerfData",
    "-XX:+ExitOnOutOfMemoryError",
    "-Djava.net.preferIPv4Stack=true",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
    "-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info",  # says when the broker has started
]


def java_command(scratch: Path) -> list[str]:
    """The command that runs one of Kafka's classes, up to the name of the class.

    The codecs unpack their libraries into `scratch`, and a killed Java leaves them there.
    """
    java, jars = installation()
    return [java, *FLAGS, f"-Djava.io.tmpdir={scratch}", "-cp", jars]


@cache
def installation() -> tuple[str, str]:
    return find_java(), class_path()


def find_java() -> str:
    """The machine's Java if it is 17 or later, otherwise a downloaded one."""
    try:
        return str(JavaLocator().locate(17))
    except Exception as error:
        raise UserError(
            f"the local Kafka needs Java 17 or later; install it, or give --brokers ({brief(error)})"
        ) from None


def class_path() -> str:
    """Maven's caches serve other programs too, so if their jars are wrong, isoup keeps a copy of its own."""
    own = user_cache_path("isoup") / f"kafka-{VERSION}"
    jars = verified(lambda: build_in(own) if own.exists() else jgo.build(ARTIFACTS))
    if not jars:
        shutil.rmtree(own, ignore_errors=True)
        jars = verified(lambda: build_in(own))
    if not jars:
        raise UserError(
            f"Apache Kafka {VERSION} has the wrong checksum even when freshly downloaded; "
            "check your proxy, or give --brokers"
        )
    return os.pathsep.join(map(str, jars))


def build_in(folder: Path) -> Environment:
    context = MavenContext(repo_cache=folder / "repository", remote_repos={"central": MAVEN_CENTRAL_URL})
    return EnvironmentBuilder(context=context, cache_dir=folder).from_endpoint(ARTIFACTS)


def verified(build: Callable[[], Environment]) -> list[Path]:
    """The jars, or none if they are not the pinned ones."""
    try:
        jars = sorted(build().all_jars, key=lambda jar: jar.name)
    except Exception as error:
        raise UserError(
            f"cannot fetch Apache Kafka {VERSION}; check the network, or give --brokers ({brief(error)})"
        ) from None
    digest = hashlib.sha256()
    for jar in jars:
        digest.update(jar.read_bytes())
    return jars if digest.hexdigest() == DIGEST else []


def brief(error: Exception) -> str:
    return str(error).partition("\n")[0][:200]
