"""Discrete Bayesian networks: files, exact inference and sampling."""

from stream_nb.bayesnet.errors import ImpossibleEvidence, NetworkError, QueryTooLarge, Unreliable
from stream_nb.bayesnet.network import METHODS, Network, Posterior
from stream_nb.bayesnet.variables import Variable

__all__ = [
    "METHODS",
    "ImpossibleEvidence",
    "Network",
    "NetworkError",
    "Posterior",
    "QueryTooLarge",
    "Unreliable",
    "Variable",
]
