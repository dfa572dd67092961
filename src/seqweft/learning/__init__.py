"""Networks, labelling and training. The only package that imports PyTorch."""

from seqweft.errors import require

require(
    "training a network, which `bin` and `classify` do unless given --architecture none,",
    "train",
    "torch",
    "onnx",
    "onnxscript",
)
