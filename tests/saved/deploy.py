"""The archives of fused and int8 models: NAME holds a symbol, and NAME/VARIABLE each array."""

from pathlib import Path

import numpy as np

SEED = 1
FOLDER = Path(__file__).parent


def save(release, models):
    entries = {}
    for name, (symbol, arrays) in models.items():
        entries[name] = np.frombuffer(symbol.tojson().encode(), np.uint8)
        entries.update({f"{name}/{key}": arrays[key].asnumpy() for key in symbol.list_inputs()})
    np.savez_compressed(FOLDER / f"deployed-{release}.npz", **entries)


def load(release):
    """Each model's symbol and arrays, by its name. The input is called "data"."""
    models = {}
    with np.load(FOLDER / f"deployed-{release}.npz") as archive:
        for key, array in archive.items():
            name, _, variable = key.partition("/")
            if variable:
                models[name][1][variable] = array
            else:
                models[name] = array.tobytes().decode(), {}
    return models
