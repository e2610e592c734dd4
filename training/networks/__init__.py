"""The networks, by the name that `--model` takes, each with its default configuration."""

from training.networks.base import Network, NetworkConfig
from training.networks.corgi import Corgi, CorgiConfig
from training.networks.fgnn import Fgnn, FgnnConfig
from training.networks.gce_gnn import GceGnn, GceGnnConfig
from training.networks.sr_gnn import SrGnn
from training.networks.tagnn import Tagnn, TagnnConfig

NETWORKS: dict[str, tuple[type[Network], NetworkConfig]] = {
    "gce-gnn": (GceGnn, GceGnnConfig()),
    "gce-gnn-2hop": (GceGnn, GceGnnConfig(hops=2)),
    "sr-gnn": (SrGnn, NetworkConfig()),
    "tagnn": (Tagnn, TagnnConfig()),
    "fgnn": (Fgnn, FgnnConfig()),
    "corgi": (Corgi, CorgiConfig()),
}
