"""The methods, by name. A new one is a subclass of `Method` and a line here."""

from training.methods.base import Batch, Method
from training.methods.cwe import Cwe
from training.methods.pico import Pico
from training.methods.proden import Proden
from training.methods.records import Records
from training.methods.solar import Solar

METHODS: dict[str, type[Method]] = {
    "proden": Proden,
    "pico": Pico,
    "solar": Solar,
    "records": Records,
    "cwe": Cwe,
}

__all__ = ["METHODS", "Batch", "Method"]
