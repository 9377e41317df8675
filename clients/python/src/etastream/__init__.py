"""Predict with etastream models, follow their updates, and send training events."""

from ._follow import Follower, follow
from ._formats import ModelError
from ._kafka import KafkaError
from ._model import Feature, Model, load
from ._send import send

__all__ = ["Feature", "Follower", "KafkaError", "Model", "ModelError", "follow", "load", "send"]
