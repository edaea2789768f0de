"""The command's arguments. This imports nothing heavy."""

import argparse
import re
import sys
from collections.abc import Sequence
from typing import Any

from ..version import __version__

_DTYPES = "float16 float32 float64 bfloat16 int8 int16 int32 int64 uint8 uint16 uint32 uint64 bool"
_EPILOG = """\
examples:
  mx2onnx model-symbol.json model-0000.params
  mx2onnx checkpoints/ --shape N,3,112,112 --outputs fc1 --verify
  mx2onnx model --inspect --layers

exit status:
  0 done    1 refused    2 wrong usage
  3 --verify found a mismatch    4 --verify could not compare
"""


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = _parser()
    words: list[str] = []
    for word in sys.argv[1:] if argv is None else argv:
        if words[-1:] == ["--shape"] and word.startswith("-1"):  # It looks like an option.
            words[-1] += f"={word}"
        else:
            words.append(word)
    options = parser.parse_intermixed_args(words)
    if options.model is None and not (options.list_ops or options.list_plugins):
        parser.error("name a model: its symbol and params files, their prefix, or their folder")
    if options.epoch is not None and options.params is not None:
        parser.error("--epoch chooses a params file, so name only the symbol or the prefix")
    if (options.layers or options.json) and not options.inspect:
        parser.error("--layers and --json go with --inspect")
    if (options.sample or options.mxnet_python) and not options.verify:
        parser.error("--sample and --mxnet-python go with --verify")
    if options.inspect and options.verify:
        parser.error("--inspect writes no file for --verify to check")
    options.shapes = _gathered(parser, "--shape", options.shapes)
    options.dtypes = _gathered(parser, "--dtype", options.dtypes)
    options.rename = _gathered(parser, "--rename", options.rename)
    if isinstance(options.dtypes, list) and len(options.dtypes) == 1:
        options.dtypes = options.dtypes[0]
    return options


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="mx2onnx",
        usage="mx2onnx SYMBOL PARAMS [options]\n       mx2onnx PREFIX|FOLDER|SYMBOL [options]",
        description="Turn an MXNet or Gluon model into ONNX. MXNet need not be installed.",
        epilog=_EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("model", nargs="?", metavar="SYMBOL", help="NAME-symbol.json, the prefix NAME, or a folder")
    add("params", nargs="?", metavar="PARAMS", help="NAME-0000.params (default: the latest epoch)")
    add("-o", "--output", metavar="FILE", help="the file to write (default: NAME.onnx)")
    add("--epoch", type=int, metavar="N", help="the epoch whose params to use")
    add("--version", action="version", version=f"mx2onnx {__version__}")

    add = parser.add_argument_group("the exported model").add_argument
    add(
        "--shape",
        dest="shapes",
        action="append",
        type=_shape,
        metavar="[NAME=]N,3,224,224",
        help="an input's shape; a word names a dynamic axis, ? is one without a name. "
        "An inner layer named here becomes an input",
    )
    add(
        "--dtype",
        dest="dtypes",
        action="append",
        type=_dtype,
        metavar="[NAME=]TYPE",
        help="an input's type, such as float16 or int32",
    )
    add("--opset", type=int, default=17, metavar="N", help="the ONNX opset, from 11 (default: 17)")
    add("--outputs", action="append", metavar="NAME", help="end the model at this layer")
    add(
        "--rename",
        action="append",
        type=_rename,
        metavar="OLD=NEW",
        help="rename an input or output",
    )
    add("--int32-io", action="store_true", help="int32 in place of int64 inputs and outputs")
    add("--external-data", action="store_true", help="put the weights in FILE.data")

    add = parser.add_argument_group("looking and checking").add_argument
    add("--inspect", action="store_true", help="describe the model, and write nothing")
    add("--layers", action="store_true", help="with --inspect: list each layer and its shape")
    add("--json", action="store_true", help="with --inspect: print JSON")
    add("--verify", action="store_true", help="compare the file's results with MXNet's")
    add("--sample", metavar="FILE.npz", help="with --verify: inputs of your own, by name")
    add("--mxnet-python", metavar="PATH", help="with --verify: an interpreter that has MXNet")

    add = parser.add_argument_group("plugins").add_argument
    add(
        "--plugin",
        action="append",
        default=[],
        metavar="FILE_OR_MODULE",
        help="load its converters",
    )
    add("--no-plugins", action="store_true", help="ignore installed plugins")
    add("--list-plugins", action="store_true", help="list installed plugins")
    add("--list-ops", action="store_true", help="list the operators, and who converts each")
    return parser


def _shape(text: str) -> tuple[str, tuple[int | str | None, ...]]:
    name, _, sizes = text.rpartition("=")
    words = [word.strip() for word in sizes.strip("()[] ").removesuffix(",").split(",")]
    if words == [""]:
        return name, ()
    for word in words:
        if not (re.fullmatch(r"-1|\?|[0-9]{1,18}", word) or word.isidentifier()):
            raise argparse.ArgumentTypeError(
                f"{word!r} is no size. Write numbers, names or ?, with commas: N,3,224,224"
            )
    unnamed = ("-1", "?", "None")
    return name, tuple(None if w in unnamed else int(w) if w.isdecimal() else w for w in words)


def _dtype(text: str) -> tuple[str, str]:
    name, _, dtype = text.rpartition("=")
    if dtype not in _DTYPES.split():
        raise argparse.ArgumentTypeError(f"{dtype!r} is no type. Use one of: {_DTYPES}")
    return name, dtype


def _rename(text: str) -> tuple[str, str]:
    old, _, new = text.rpartition("=")
    if not old or not new:
        raise argparse.ArgumentTypeError(f"{text!r} is not OLD=NEW")
    return old, new


def _gathered(
    parser: argparse.ArgumentParser, flag: str, pairs: list[tuple[str, Any]] | None
) -> dict[str, Any] | list[Any] | None:
    """A dict if the values have names, and else a list."""
    if not pairs:
        return None
    names = [name for name, _ in pairs]
    if not any(names):
        return [value for _, value in pairs]
    if not all(names):
        parser.error(f"give every {flag} a NAME=, or none of them")
    if len({*names}) < len(names):
        parser.error(f"{flag} is given twice for one name")
    return dict(pairs)
