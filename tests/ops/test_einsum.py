import pytest

from mx2onnx.testing import floats


@pytest.mark.parametrize(
    ("subscripts", "shapes"),
    [
        ("ii", [(3, 3)]),
        ("iji->ji", [(3, 2, 3)]),
        ("iii->i", [(2, 2, 2)]),
        ("bA", [(2, 3)]),
        ("i...->...", [(2, 3, 4)]),
        ("i,j", [(2,), (3,)]),
        ("i,i", [(3,), (3,)]),
        (",ij->j", [(), (2, 3)]),
        ("bqhd, bkhd -> bhqk", [(2, 3, 2, 4), (2, 5, 2, 4)]),
        ("...ij,...jk", [(2, 1, 2, 3), (4, 3, 2)]),
        ("ij,jk->ik", [(2, 1), (3, 4)]),
        ("ij,ij->i", [(1, 3), (2, 3)]),
        ("ab,cd,bc,a->da", [(2, 3), (4, 5), (3, 4), (2,)]),
        ("ijk,jil->kl", [(2, 3, 4), (3, 2, 5)]),
    ],
)
def test_einsum(roundtrip, subscripts, shapes):
    inputs = [floats(*shape, seed=seed) for seed, shape in enumerate(shapes)]
    roundtrip("_npi_einsum", *inputs, subscripts=subscripts, num_args=len(inputs))


def test_matrix_product_is_one_node(roundtrip):
    inputs = floats(2, 3, 4), floats(2, 4, 5)
    model = roundtrip("_npi_einsum", *inputs, subscripts="bij,bjk->bik", num_args=2, optimize=1)
    assert model.op_types == ["MatMul"]


@pytest.mark.parametrize(
    ("subscripts", "message"), [("i,j", "for 1 inputs"), ("ijk", "not fit"), ("ij->k", "unknown")]
)
def test_bad_subscripts(refused, subscripts, message):
    refused(message, "_npi_einsum", floats(2, 3), subscripts=subscripts, num_args=1)


def test_dynamic_summed_axis_broadcasts(roundtrip):
    operands, dynamic = (floats(2, 1), floats(3)), [("N", "K"), (3,)]
    roundtrip("_npi_einsum", *operands, subscripts="...i,...i->...", num_args=2, dynamic=dynamic)
