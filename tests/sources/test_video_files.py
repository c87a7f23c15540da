import io

import av
import numpy as np

from fisherd import videos


def test_a_title_that_is_not_utf8_does_not_matter():
    file = io.BytesIO()
    with av.open(file, "w", format="matroska") as container:
        container.metadata["title"] = "cafXX"
        stream = container.add_stream("libx264", 10, width=64, height=64)
        for _ in range(10):
            container.mux(
                stream.encode(av.VideoFrame.from_ndarray(np.zeros((64, 64, 3), np.uint8)))
            )
        container.mux(stream.encode())
    latin = io.BytesIO(file.getvalue().replace(b"cafXX", b"caf\xe9\xff"))
    assert len(list(videos.read_file(latin, max_fps=10))) == 10
