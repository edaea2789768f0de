"""What is to be exported: the layers, which variables are weights, and which are inputs."""

import dataclasses
import difflib
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from . import cutting, inputs, unsupported
from .errors import ExportError
from .read.model import Params
from .read.symbol import Layer, Symbol
from .read.upgrade import upgrade
from .selection import Selection
from .tensor import Tensor

_STATISTICS = ("moving_mean", "moving_var", "running_mean", "running_var")
_WEIGHT_ENDINGS = ("weight", "bias", "gamma", "beta", "_parameters", *_STATISTICS)


class Plan:
    """Takes over `symbol`, and cuts it. It raises only for arguments that make no sense."""

    def __init__(
        self,
        symbol: Symbol,
        params: Params,
        shapes: inputs.Shapes = None,
        dtypes: inputs.DTypes = None,
        outputs: Sequence[str] | None = None,
    ) -> None:
        self.symbol, self.params = symbol, params
        self.warnings = upgrade(symbol)
        self.non_finite: dict[str, None] = {}  # Filled in as the weights are read.
        self.outputs = [outputs] if isinstance(outputs, str) else outputs
        shaped, typed = (
            [*map(str, by)] if isinstance(by, Mapping) else [] for by in (shapes, dtypes)
        )
        known = {variable.name for variable in symbol.variables()}
        self.inner_inputs = [name for name in shaped if name not in known]
        for name in typed:
            if name not in known and name not in shaped:
                cutting.LayerIndex(symbol).find(name, "The dtype's key")
                raise ExportError(f"{name!r} has a dtype and is no input. Give its shape too.")
        cutting.cut(symbol, self.outputs, self.inner_inputs)
        self.selection = Selection(symbol.heads)

        # Variables of one name are one variable to MXNet, which binds them by name.
        self.variables = {layer.name: layer for layer in self.selection.layers if layer.is_variable}
        self.weights: dict[str, Tensor] = {}
        for name in self.variables:
            if (tensor := params.get(name)) is None:
                continue
            if name in shaped:
                self.warnings.append(
                    f"{name!r} has a shape given, so its stored array is not used."
                )
            else:
                self.weights[name] = self._watched(name, tensor)
        unbound = [name for name in self.variables if name not in self.weights]
        learned = {variable.name for variable in self.selection.learned_variables()}
        self.missing = [
            name
            for name in unbound
            if name not in shaped and (name in learned or _looks_learned(self.variables[name]))
        ]
        if len(inputs.listed_shapes(shapes, len(unbound) - len(self.missing)) or ()) == len(
            unbound
        ):
            self.missing = []
        self.inputs = [name for name in unbound if name not in {*self.missing}]
        self._given = shapes, dtypes

    @property
    def shapes(self) -> dict[str, inputs.GivenShape]:
        return inputs.shapes_by_name(self._given[0], self.inputs)

    @property
    def dtypes(self) -> dict[str, np.dtype]:
        return inputs.dtypes_by_name(self._given[1], self.inputs)

    def check(self) -> None:
        """Refuse a model that lacks converters or weights, before any work is done."""
        if layers := self.selection.unsupported():
            ends = Layer("", "", inputs=self.symbol.heads)
            raise unsupported.error(
                self.symbol.source, layers, [*self.selection.all_operators, ends]
            )
        if self.missing:
            raise ExportError(self._missing_weights())

    def _missing_weights(self) -> str:
        shown = ", ".join(map(repr, self.missing[:5]))
        shown += f" and {len(self.missing) - 5} more" if len(self.missing) > 5 else ""
        problem = f"{self.params.source}: missing weights: {shown}."
        stored = [name.removeprefix("arg:").removeprefix("aux:") for name in self.params.arrays]
        is_by_attribute = stored == [*self.params.arrays] and all(
            "." in name or "_" not in name.removeprefix("running_") for name in stored
        )
        if stored and not self.weights and is_by_attribute:
            return (
                f"{problem} Its arrays have names like {stored[0]!r}, so Gluon's `save_parameters` "
                "wrote it, and only the model's Python class links those to the symbol. With that "
                "class at hand, run:\n"
                f"    net.load_parameters({self.params.source!r})\n"
                '    mx2onnx.export(net, shapes=("N", 3, 224, 224))  # with your input\'s shape\n'
                'or, after `net.hybridize()` and one forward pass, `net.export("model")`, which '
                "writes a symbol file and a params file that match."
            )
        if stored and not self.weights:
            problem += f" None of its {len(stored)} arrays is in the symbol: it is another model's."
        elif near := difflib.get_close_matches(self.missing[0], {*stored} - {*self.weights}, n=1):
            problem += f" It has {near[0]!r}, which the symbol does not use."
        return (
            f"{problem} Give the params that were saved with {self.symbol.source}. If one of these "
            "is an input after all, give its shape in `shapes` (--shape NAME=...)."
        )

    def _watched(self, name: str, tensor: Tensor) -> Tensor:
        def chunks() -> Iterator[np.ndarray]:
            for chunk in tensor.chunks():
                if chunk.dtype.kind not in "iub" and not np.isfinite(chunk).all():
                    self.non_finite[name] = None
                yield chunk

        return dataclasses.replace(tensor, chunks=chunks)


def _looks_learned(variable: Layer) -> bool:
    return variable.name.endswith(_WEIGHT_ENDINGS) or "__init__" in variable.attrs
