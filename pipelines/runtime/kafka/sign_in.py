"""The properties of `--kafka-config` that sign in with a token, or to a Schema Registry, under our names.

No error here quotes a value, since any of them may be a secret.
"""

from collections.abc import Mapping

from isoup.learners.errors import UserError

Properties = dict[str, str]

OAUTH, AWS, REGISTRY = "sasl.oauthbearer.", "AWS_MSK_IAM", "schema.registry."
OAUTH_NEEDS = tuple(OAUTH + name for name in ("token.endpoint.url", "client.id", "client.secret"))
TOKEN_SETTINGS = {
    *OAUTH_NEEDS,
    *(OAUTH + name for name in ("scope", "extensions", "header.urlencode", "https.ca.pem")),
    *(f"sasl.aws.{name}" for name in ("profile", "role.arn", "role.session.name")),
}
TOKEN_ALIASES = {
    f"{OAUTH}client.credentials.client.id": f"{OAUTH}client.id",
    f"{OAUTH}client.credentials.client.secret": f"{OAUTH}client.secret",
    "https.ca.pem": f"{OAUTH}https.ca.pem",
}
JAAS_NAMES = {
    "username": "sasl.username",
    "password": "sasl.password",
    "clientId": f"{OAUTH}client.id",
    "clientSecret": f"{OAUTH}client.secret",
    "scope": f"{OAUTH}scope",
    "ssl.truststore.location": "https.ca.location",
    "awsProfileName": "sasl.aws.profile",
    "awsRoleArn": "sasl.aws.role.arn",
    "awsRoleSessionName": "sasl.aws.role.session.name",
}
JAAS_IMPLIED = {"ssl.truststore.type", "awsDebugCreds", "awsStsRegion", "serviceName"}
# Properties that choose what we do anyway, with the endings of those values.
IMPLIED = {
    f"{OAUTH}method": ("oidc",),
    f"{OAUTH}grant.type": ("client_credentials",),
    f"{OAUTH}jwt.retriever.class": (".clientcredentialsjwtretriever", ".defaultjwtretriever"),
    "sasl.login.callback.handler.class": (".oauthbearerlogincallbackhandler",),
    "sasl.client.callback.handler.class": (".iamclientcallbackhandler",),
}
LOGINS = "basic.auth.", "bearer.auth."
REGISTRY_ALIASES = {
    "ssl.truststore.location": "ssl.ca.location",
    "ssl.keystore.location": "ssl.certificate.location",
}


def is_implied(key: str, value: str) -> bool:
    return value.lower().endswith(IMPLIED.get(key, ()))


def names_aws(key: str, value: str) -> bool:
    """Java's clients may also reach MSK by OAUTHBEARER, with AWS's handler."""
    return key.endswith(".callback.handler.class") and value.endswith(".IAMOAuthBearerLoginCallbackHandler")


def from_jaas(options: Properties) -> Properties:
    properties = {JAAS_NAMES[name]: value for name, value in options.items() if name in JAAS_NAMES}
    extensions = {name: value for name, value in options.items() if name.startswith("extension_")}
    if extensions:
        pairs = (f"{name.removeprefix('extension_')}={value}" for name, value in extensions.items())
        properties[f"{OAUTH}extensions"] = ",".join(pairs)
    if "username" not in options and options.keys() - JAAS_NAMES.keys() - extensions.keys() - JAAS_IMPLIED:
        raise ValueError(
            f"sasl.jaas.config has an option that isoup cannot honour; it knows {', '.join(JAAS_NAMES)}"
        )
    return properties


def check_login(properties: Properties) -> None:
    mechanism = properties.get("sasl.mechanism")
    own = {"OAUTHBEARER": OAUTH, AWS: "sasl.aws."}.get(mechanism or "", ("sasl.username", "sasl.password"))
    if mechanism == "OAUTHBEARER" and not all(map(properties.get, OAUTH_NEEDS)):
        raise ValueError(f"OAUTHBEARER needs {', '.join(OAUTH_NEEDS)}")
    if isinstance(own, tuple) and not (mechanism and properties.keys() >= {*own}):
        raise ValueError("SASL needs sasl.mechanism, and sasl.jaas.config or sasl.username and sasl.password")
    if not properties.get(OAUTH_NEEDS[0], "http://").startswith(("http://", "https://")):
        raise ValueError(f"{OAUTH_NEEDS[0]} must start with https://")
    for key in properties:
        if key.startswith("sasl.") and key != "sasl.mechanism" and not key.startswith(own):
            raise ValueError(f"{key} does not go with sasl.mechanism={mechanism}")


def is_for_registry(key: str) -> bool:
    """Java's clients may leave the prefix off a login."""
    return key.startswith(
        (f"{REGISTRY}ssl.", *(prefix + kind for prefix in ("", REGISTRY) for kind in LOGINS))
    )


def registry_settings(properties: Mapping[str, str], url: str) -> Properties:
    """For confluent-kafka's client, which refuses those that it cannot honour."""
    settings = {}
    for key, value in properties.items():
        if is_for_registry(key) and not key.endswith(("store.type", "store.password")):  # PEM needs neither
            if "${" in value:
                raise UserError(
                    f"{key} holds a ${{...}}, which isoup does not fill in; write the value itself"
                )
            name = key.removeprefix(REGISTRY)
            settings[REGISTRY_ALIASES.get(name, name)] = value
    if settings.pop("basic.auth.credentials.source", "").upper() == "SASL_INHERIT":
        settings["basic.auth.user.info"] = (
            f"{properties.get('sasl.username')}:{properties.get('sasl.password')}"
        )
    return settings | {"url": url}
