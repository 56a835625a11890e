"""Turn what the user typed into a source of timed frames and gaps."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from zoneinfo import ZoneInfo

import av

from realtime.records import Frame, Gap
from realtime.video.picture import DecodedPicture


@dataclass
class Source:
    path: Path

    def read(self, from_s: float = 0.0) -> Iterator[Frame | Gap]:
        with av.open(str(self.path.absolute()), metadata_errors="ignore") as container:
            stream = container.streams.video[0]
            stream.codec_context.thread_count = 1
            first = None
            for frame in container.decode(stream):
                first = frame.time if first is None else first
                if frame.time - first >= from_s:
                    aspect = float(stream.sample_aspect_ratio or 1)
                    yield Frame(frame.time - first, DecodedPicture(frame, aspect))


def open_source(
    sources: Sequence[str], *, start: str | None, timezone: ZoneInfo, fps: float | None
) -> Source:
    return Source(Path(sources[0]))
