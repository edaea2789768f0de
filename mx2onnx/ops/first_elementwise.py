"""The commonest elementwise operators, on floats."""

from typing import Any, Literal

from . import Builder, DType, ExportError, Ints, Value, Weight, register

_UNARY = {
    "relu": "Relu",
    "_npx_relu": "Relu",
    "sigmoid": "Sigmoid",
    "_npx_sigmoid": "Sigmoid",
    "tanh": "Tanh",
    "_npi_tanh": "Tanh",
    "exp": "Exp",
    "log": "Log",
    "sqrt": "Sqrt",
    "abs": "Abs",
    "negative": "Neg",
    "floor": "Floor",
    "ceil": "Ceil",
    "sin": "Sin",
    "cos": "Cos",
    "erf": "Erf",
    "softsign": "Softsign",
    "_copy": "Identity",
    "BlockGrad": "Identity",
}
_BINARY = {
    "Add": "elemwise_add broadcast_add _plus_scalar _npi_add _npi_add_scalar",
    "Sub": "elemwise_sub broadcast_sub _minus_scalar _rminus_scalar _npi_subtract",
    "Mul": "elemwise_mul broadcast_mul _mul_scalar _npi_multiply _npi_multiply_scalar",
    "Div": "elemwise_div broadcast_div _div_scalar _rdiv_scalar",
    "Pow": "_power broadcast_power _power_scalar",
    "Max": "_maximum broadcast_maximum _maximum_scalar",
    "Min": "_minimum broadcast_minimum _minimum_scalar",
    "Equal": "_equal broadcast_equal _equal_scalar",
    "Greater": "_greater broadcast_greater _greater_scalar",
    "Less": "_lesser broadcast_lesser _lesser_scalar",
    "GreaterOrEqual": "_greater_equal broadcast_greater_equal _greater_equal_scalar",
    "LessOrEqual": "_lesser_equal broadcast_lesser_equal _lesser_equal_scalar",
}


def _unary(op: str) -> Any:
    return lambda g, x: getattr(g, op)(x)


def _binary(op: str, name: str) -> Any:
    def tensors(g: Builder, a: Value, b: Value) -> Value:
        if not name.startswith(("broadcast", "_npi")):
            return g.cast(g.with_shape(getattr(g, op)(a, b), g.need_shape(b, a.shape)), a.dtype)
        return g.cast(getattr(g, op)(a, b), a.dtype)

    def with_scalar(g: Builder, x: Value, *, scalar: float = 1, is_int: bool = True) -> Value:
        x = x if is_int or x.dtype.kind == "f" else g.cast(x, "float64")
        pair = x, g.constant(scalar, x.dtype)
        return g.cast(getattr(g, op)(*(pair[::-1] if name.startswith("_r") else pair)), x.dtype)

    return with_scalar if name.endswith("scalar") else tensors


for _name, _op in _UNARY.items():
    register(_name)(_unary(_op))
for _op, _names in _BINARY.items():
    for _name in _names.split():
        register(_name)(_binary(_op, _name))


@register("Activation")
def activation(
    g: Builder, x: Value, *, act_type: Literal["relu", "sigmoid", "tanh", "softrelu", "softsign"]
) -> Value:
    return getattr(g, _UNARY.get(act_type, "Softplus"))(x)


@register("LeakyReLU")
def leaky_relu(
    g: Builder,
    x: Value,
    gamma: Weight | None = None,
    *,
    act_type: Literal["leaky", "prelu", "elu", "gelu"] = "leaky",
    slope: float = 0.25,
    lower_bound: float = 0.125,
    upper_bound: float = 0.334,
) -> Value:
    if gamma is not None:
        return g.PRelu(x, g.along(gamma, 1, x.rank))
    if act_type == "gelu":
        return x * (g.Erf(x / 2**0.5) + 1) * 0.5
    return (g.Elu if act_type == "elu" else g.LeakyRelu)(x, alpha=slope)


@register("Dropout")
def dropout(
    g: Builder, x: Value, *, p: float = 0.5, mode: Literal["training"] = "training", axes: Ints = ()
) -> Value:
    return x


@register("Cast")
def cast(g: Builder, x: Value, *, dtype: DType) -> Value:
    return g.cast(x, dtype)


@register("clip")
def clip(g: Builder, x: Value, *, a_min: float, a_max: float) -> Value:
    return g.Clip(x, a_min, a_max)


@register("square")
def square(g: Builder, x: Value) -> Value:
    return x * x


@register("add_n")
def add_n(g: Builder, first: Value, *others: Value) -> Value:
    for other in others:
        first = g.with_shape(first + other, g.need_shape(other, first.shape))
    return first


@register("where")
def where(g: Builder, condition: Value, a: Value, b: Value) -> Value:
    shape = g.need_shape(b, a.shape)
    if condition.rank == 1:
        condition = g.along(condition, 0, a.rank)
    return g.with_shape(g.Where(g.cast(condition, bool), a, b), shape)


@register("amp_multicast")
def amp_multicast(
    g: Builder, *inputs: Value, num_outputs: int, cast_narrow: bool = False
) -> tuple[Value, ...]:
    if len({x.dtype for x in inputs}) > 1:
        raise ExportError("its inputs differ in type. Cast them to one.")
    return inputs
