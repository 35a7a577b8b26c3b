"""The methods, by name. A new one is a subclass of `Method` in its own file, and a line here."""

from training.engine.method import Batch, Method
from training.methods.cavl import Cavl
from training.methods.cc import Cc
from training.methods.crdpll import Crdpll
from training.methods.cwe import Cwe
from training.methods.lws import Lws
from training.methods.pico import Pico
from training.methods.pop import Pop
from training.methods.proden import Proden
from training.methods.records import Records
from training.methods.solar import Solar
from training.methods.supervised import Supervised

METHODS: dict[str, type[Method]] = {
    "proden": Proden,
    "pico": Pico,
    "solar": Solar,
    "records": Records,
    "cwe": Cwe,
    "cc": Cc,
    "lws": Lws,
    "cavl": Cavl,
    "crdpll": Crdpll,
    "pop": Pop,
    "supervised": Supervised,
}

__all__ = ["METHODS", "Batch", "Method"]
