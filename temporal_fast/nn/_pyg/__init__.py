"""Fast paths for the layers of PyTorch Geometric. Importing them does not import it."""

from .._fast_path import FastPath
from .attention import gat, gatv2, transformer
from .convolution import gcn, rgcn, sage
from .guard import obstacle
from .rgat import rgat

FAST_PATHS = {
    f"torch_geometric.nn.conv.{name}": FastPath(forward, obstacle)
    for name, forward in {
        "gat_conv.GATConv": gat,
        "gatv2_conv.GATv2Conv": gatv2,
        "gcn_conv.GCNConv": gcn,
        "rgat_conv.RGATConv": rgat,
        "rgcn_conv.RGCNConv": rgcn,
        "sage_conv.SAGEConv": sage,
        "transformer_conv.TransformerConv": transformer,
    }.items()
}
