import h5py
import numpy as np

from tests.dataset.helpers import list_shard_files
from tests.helpers import make_frame


def test_shard_is_readable_with_h5py(split_template):
    (path,) = list_shard_files(split_template)
    rgb, depth, _ = make_frame(3)
    with h5py.File(path) as shard:
        np.testing.assert_array_equal(shard["rgb"][3], rgb)
        np.testing.assert_array_equal(shard["depth"][3], depth)
