import os

import pytest

from reid_sdk import ReidError
from reid_sdk.io.tables import write_csv


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_or_device_is_not_replaced_by_a_file(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with pytest.raises(ReidError, match="pipe or a device"):
        write_csv(pipe, "ana")
    assert [path.is_fifo() for path in tmp_path.iterdir()] == [True]
