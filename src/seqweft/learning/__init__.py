"""Networks, labelling and training. The only package that imports PyTorch."""

from importlib.util import find_spec

from seqweft.errors import SeqweftError

if not all(map(find_spec, ("torch", "onnx", "onnxscript"))):
    raise SeqweftError("training needs the `train` extra: in seqweft's folder, run `pip install -e '.[train]'`")
