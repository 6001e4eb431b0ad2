"""Reads `--kafka-config`, in the names of Java's client or of librdkafka, into librdkafka's.

No error here quotes a value, since any of them may be a secret.
"""

import re
import textwrap
from collections.abc import Iterator
from pathlib import Path

from isoup.learners.errors import UserError
from isoup.pipelines.runtime.kafka import sign_in
from isoup.pipelines.runtime.kafka.sign_in import AWS, OAUTH, Properties

PROTOCOLS = ("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")
MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER", AWS)
TOKEN_AUTHORITIES = f"{OAUTH}https.ca.pem"
ALIASES = {
    "metadata.broker.list": "bootstrap.servers",
    "sasl.mechanisms": "sasl.mechanism",
    "ssl.truststore.certificates": "ssl.ca.pem",
    "ssl.keystore.certificate.chain": "ssl.certificate.pem",
    "ssl.keystore.key": "ssl.key.pem",
    **sign_in.TOKEN_ALIASES,
}
PEM_FILES = {
    "https.ca.location": [TOKEN_AUTHORITIES],
    "ssl.ca.location": ["ssl.ca.pem"],
    "ssl.truststore.location": ["ssl.ca.pem"],
    "ssl.certificate.location": ["ssl.certificate.pem"],
    "ssl.key.location": ["ssl.key.pem"],
    "ssl.keystore.location": ["ssl.certificate.pem", "ssl.key.pem"],
}
PEM_KINDS = {"ssl.ca.pem": "CERTIFICATE", "ssl.certificate.pem": "CERTIFICATE", "ssl.key.pem": "PRIVATE KEY"}
# How records are written, read and committed is part of the guarantee, so only these are the user's to set.
USED = {
    *PEM_KINDS,
    *sign_in.TOKEN_SETTINGS,
    "bootstrap.servers",
    "security.protocol",
    "sasl.mechanism",
    "sasl.username",
    "sasl.password",
    "ssl.key.password",
    "ssl.endpoint.identification.algorithm",
    "enable.ssl.certificate.verification",
    "ssl.ca.location",
    "connections.max.idle.ms",
}
IMPLIED = {"ssl.truststore.type", "ssl.keystore.type"}
SECURITY = ("ssl.", "sasl.", "security.", "enable.ssl.", "enable.sasl.")  # such a property is used or refused
HARMLESS = {"ssl.truststore.password", "ssl.keystore.password"}  # a store in PEM has none
TLS_VERSIONS = {"TLSv1.2", "TLSv1.3"}  # those that both libraries speak
UNDOTTED = "acks|retries|debug|partitioner|log_level|enabled_events"  # any other bare word may be a secret
# librdkafka's alone, and its files have no escapes
VERBATIM = {"sasl.username", "sasl.password", f"{OAUTH}client.secret"}


def read_client_config(path: Path) -> tuple[Properties, list[str]]:
    """The properties that clients get, and the names of those that are ignored."""
    try:
        properties: Properties = {}
        for key, value in parse(path.read_text(encoding="utf-8-sig")):
            properties |= translate(ALIASES.get(key, key), value)
        if properties.pop(AWS, None):
            properties["sasl.mechanism"] = AWS
        used = {
            key: value for key, value in properties.items() if key in USED or sign_in.is_for_registry(key)
        }
        check(used)
        unused = properties.keys() - used.keys() - IMPLIED
        if refused := sorted(key for key in unused - HARMLESS if key.startswith(SECURITY)):
            raise ValueError(
                f"isoup cannot honour {', '.join(refused)}, and ignores nothing that bears on security; "
                "enforce it on the brokers, and take it out of this file"
            )
    except UnicodeDecodeError:
        raise UserError(f"{path}: the file, or a store that it names, is not UTF-8 text") from None
    except ValueError as error:
        raise UserError(f"{path}: {error}") from None
    return used, sorted(unused)


def parse(text: str) -> Iterator[tuple[str, str]]:
    lines = enumerate(map(str.strip, text.split("\n")), 1)
    for number, line in lines:
        if not line or line[0] in "#!":
            continue
        entry = re.fullmatch(rf"({UNDOTTED}|[a-z]\w*(?:\.\w+)+)(?:\s*[=:]\s*|\s+)(.*)", line)
        if not entry:
            raise ValueError(f"line {number} is not a property such as security.protocol=SSL")
        key, value = entry.groups()
        if key not in VERBATIM:
            while (len(value) - len(value.rstrip("\\"))) % 2:
                value = value[:-1] + next(lines, (0, ""))[1]
            value = unescape(value)
        yield key, value


def unescape(text: str) -> str:
    letters = {"n": "\n", "r": "\r", "t": "\t", "f": "\f"}
    return re.sub(
        r"\\(?:u([0-9a-fA-F]{4})|(.))",
        lambda found: chr(int(found[1], 16)) if found[1] else letters.get(found[2], found[2]),
        text,
    )


def translate(key: str, value: str) -> Properties:
    placeholder = re.fullmatch if key in VERBATIM else re.search
    if (key in USED or key.startswith(SECURITY)) and placeholder(r"\$\{[^{}]+\}", value):
        raise ValueError(f"{key} holds a ${{...}}, which isoup does not fill in; write the value itself")
    if sign_in.names_aws(key, value):
        return {AWS: "true"}
    if sign_in.is_implied(key, value) or (key, value) == ("https.ca.location", "probe"):
        return {}
    if key == "ssl.enabled.protocols" and set(re.split(r"[,\s]+", value)) >= TLS_VERSIONS:
        return {}
    if (key, value) == ("ssl.ca.location", "probe"):  # librdkafka's word for the system's authorities
        return {key: value}
    if key == "sasl.jaas.config":
        return credentials(value)
    if key in PEM_FILES:
        text = read_store(Path(value).expanduser(), key)
        return {name: pem(text, PEM_KINDS.get(name, "CERTIFICATE"), key) for name in PEM_FILES[key]}
    if key in (*PEM_KINDS, TOKEN_AUTHORITIES):
        return {key: pem(value, PEM_KINDS.get(key, "CERTIFICATE"), key)}
    if key in ("security.protocol", "sasl.mechanism"):
        return {key: value.upper()}
    if key in ("ssl.endpoint.identification.algorithm", "enable.ssl.certificate.verification"):
        return {key: value.lower() or "none"}  # Java turns the host name check off with an empty value
    return {key: value}


def read_store(path: Path, key: str) -> str:
    """Authorities may also be a folder of files."""
    try:
        many = key.endswith(".ca.location") and path.is_dir()
        files = sorted(filter(Path.is_file, path.iterdir())) if many else [path]
        return "".join(file.read_bytes().decode("latin-1") for file in files)
    except OSError as error:
        raise ValueError(f"{key}: {error.strerror}; give the path of a PEM file") from None


def credentials(jaas: str) -> Properties:
    options = re.findall(r"""([\w.]+)\s*=\s*(?:(["'])((?:\\.|(?!\2)[^\\])*)\2|([^\s;]+))""", jaas)
    values = {name: unescape(quoted) or bare for name, _, quoted, bare in options}
    if (
        not re.search("OAuthBearerLoginModule|IAMLoginModule", jaas)
        and not {"username", "password"} <= values.keys()
    ):
        raise ValueError("sasl.jaas.config needs a username and a password, for PLAIN or SCRAM")
    properties = sign_in.from_jaas(values)
    if store := properties.pop("https.ca.location", None):
        properties |= translate("https.ca.location", store)
    return properties


def pem(text: str, kind: str, key: str) -> str:
    """The blocks of one kind, with the line breaks that a properties file loses and OpenSSL needs."""
    cipher = r"(?:\s*Proc-Type: *4,ENCRYPTED\s+DEK-Info: *(\S+))?"  # of a key in OpenSSL's traditional form
    blocks = re.findall(rf"-----BEGIN ([A-Z ]*{kind})-----{cipher}([A-Za-z0-9+/=\s]+)-----END", text)
    if not blocks:
        raise ValueError(f"{key} holds no {kind.lower()} in PEM; convert a JKS or PKCS12 store to PEM first")
    return "".join(
        f"-----BEGIN {name}-----\n"
        + (f"Proc-Type: 4,ENCRYPTED\nDEK-Info: {info}\n\n" if info else "")
        + f"{textwrap.fill(''.join(body.split()), 64)}\n-----END {name}-----\n"
        for name, info, body in blocks
    )


def check(properties: Properties) -> None:
    choices = {
        "security.protocol": PROTOCOLS,
        "sasl.mechanism": MECHANISMS,
        "ssl.endpoint.identification.algorithm": ("https", "none"),
        "enable.ssl.certificate.verification": ("true", "false"),
    }
    for key, allowed in choices.items():
        if properties.get(key, allowed[0]) not in allowed:
            raise ValueError(f"{key} must be one of {', '.join(allowed)}")
    if not re.fullmatch(r"[1-9][0-9]{2,8}", properties.get("connections.max.idle.ms", "100")):
        raise ValueError("connections.max.idle.ms must be a number of milliseconds, 100 or more")
    if "ENCRYPTED" in properties.get("ssl.key.pem", "") and "ssl.key.password" not in properties:
        raise ValueError("the private key is encrypted, so give its password as ssl.key.password")
    protocol = properties.get("security.protocol", "PLAINTEXT")
    # Otherwise a misspelt protocol would send records in the clear.
    if "SSL" not in protocol and properties.keys() & {*PEM_KINDS, "ssl.ca.location"}:
        raise ValueError("certificates are given, so set security.protocol to SSL or SASL_SSL")
    if "SASL" not in protocol and any(key.startswith("sasl.") for key in properties):
        raise ValueError("a login is given, so set security.protocol to SASL_SSL")
    if "SASL" in protocol:
        sign_in.check_login(properties)
    if ("ssl.key.pem" in properties) != ("ssl.certificate.pem" in properties):
        raise ValueError("a client certificate and its private key must be given together")
