"""What the follower and the sender share. confluent-kafka is imported only when one of them is used."""

import importlib
import logging
import time
from collections.abc import Mapping, Sequence
from typing import Any

log = logging.getLogger("etastream")

_CONNECT_SECONDS = 10


class KafkaError(RuntimeError):
    """The brokers could not be reached, or refused a request."""


def library(submodule: str = "") -> Any:
    try:
        return importlib.import_module("confluent_kafka" + submodule)
    except ImportError as error:
        raise ImportError("this needs confluent-kafka: install etastream with its extra, etastream[kafka]") from error


class Cluster:
    """Client settings, and the cause of the last failure, which librdkafka gives only to a callback."""

    def __init__(self, brokers: str | Sequence[str], config: Mapping[str, Any] | None) -> None:
        self._kafka = library()
        self._brokers = brokers if isinstance(brokers, str) else ",".join(brokers)
        self._cause: Any = None
        self.settings = {"bootstrap.servers": self._brokers, "logger": log, "error_cb": self._note, **(config or {})}

    def _note(self, error: Any) -> None:
        if error.code() != self._kafka.KafkaError._ALL_BROKERS_DOWN:
            self._cause = error

    def connect(self, client: Any) -> None:
        """Return once a broker has answered the client, or raise the reason why none has."""
        deadline, patience = time.monotonic() + _CONNECT_SECONDS, 0.5
        while True:
            try:
                client.list_topics(timeout=patience)
                return
            except self._kafka.KafkaException as error:
                client.poll(0)
                # Of several brokers, one may be down without harm.
                if (self._cause and "," not in self._brokers) or time.monotonic() > deadline:
                    cause = self._cause or error.args[0]
                    raise KafkaError(f"connect to {self._brokers}: {cause.str()}") from None
                patience *= 2


def headers_of(message: Any) -> dict[str, str]:
    return {key: (value or b"").decode(errors="replace") for key, value in message.headers() or []}
