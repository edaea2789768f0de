"""SimpleDet's own `_contrib_Proposal`, which has the name of MXNet's and gives other results.

Importing this module replaces the built-in converter, so the package does not import it by itself.
"""

from mx2onnx import register

from .proposals import proposal_v2

register("_contrib_Proposal", override=True, outputs=("output", "score"))(proposal_v2)
