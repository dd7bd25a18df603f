"""Enhances one video, bag or folder of frames."""

import contextlib
import logging
import math
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from cluie_ros.base import atomic
from cluie_ros.base.errors import CluieError
from cluie_ros.base.frame import Frame
from cluie_ros.batch.frames import enhance_to_pictures, named_samples
from cluie_ros.batch.plan import EnhanceRequest, is_video_name
from cluie_ros.batch.resume import Outputs, is_finished
from cluie_ros.batch.video import enhance_to_video
from cluie_ros.enhancer import Enhancer
from cluie_ros.io.recordings import Playback, Recording, kind_of, open_recording
from cluie_ros.io.video_files.videos import OutgrownError
from cluie_ros.io.video_files.writer import Shape
from cluie_ros.stream.survey import replays_for, survey_frames

log = logging.getLogger(__name__)

FOLDER_RATE = 30.0  # of a video made from images


class RecordingJob:
    """`shared` names the other inputs that its colour matrix is made from, if there are any."""

    def __init__(
        self, request: EnhanceRequest, enhancer: Enhancer, source: Path, target: Path, name: str, shared: str | None
    ) -> None:
        self.source = source
        self.target = target
        self._request = request
        self._enhancer = enhancer
        self._kind = kind_of(source)
        self._playbacks: dict[str, Playback] = {}
        self._bit_depths: dict[str, int] = {}
        parameters, window = request.parameters, request.window
        self._record = enhancer.record(
            name,
            request.one_transform,
            **{each: getattr(parameters, each) for each in ("smoothing", "snow", "denoise", "bit_depth")},
            **{each: getattr(request, each) for each in ("holds", "stereo", "side_by_side", "topics", "fps")},
            window=[window.start, window.duration if math.isfinite(window.duration) else None, window.stride],
            shared_with=shared,
        )

    @property
    def frames(self) -> int:
        """Enhanced so far."""
        return sum(playback.frames for playback in self._playbacks.values())

    @contextlib.contextmanager
    def _opened(self) -> Iterator[tuple[Recording, dict[str, Playback]]]:
        request = self._request
        rate = request.fps or (FOLDER_RATE if self._kind == "folder" else None)
        with contextlib.closing(
            open_recording(self.source, rate, request.stereo, srgb=bool(request.pictures))
        ) as recording:
            among_others = self.source != request.source and self._kind != "bag"
            tracks = recording.tracks(None if among_others else request.topics)
            if len(tracks) > 1 and is_video_name(self.target):
                raise CluieError(f"a video shows one camera; choose with --topic from {', '.join(tracks)}")
            if request.save_map and len(tracks) > (2 if request.stereo else 1):
                raise CluieError(f"a saved map is of one camera; choose with --topic from {', '.join(tracks)}")
            for track in set(tracks) - self._bit_depths.keys():
                self._bit_depths[track] = request.parameters.bit_depth or recording.bit_depth(track)
            yield recording, {track: Playback(request.window, self._bit_depths[track], planar=True) for track in tracks}

    def _stills_folder(self, track: str, cameras: int) -> Path:
        return self.target / re.sub(r"\W+", "_", track.strip("/")) if cameras > 1 else self.target

    def claim(self, outputs: Outputs) -> None:
        if self._request.pictures:
            self._claim_stills(outputs, self._request.pictures)
        else:
            outputs.claim(self.target, self._record, is_bag=self._kind == "bag" and not is_video_name(self.target))

    def _claim_stills(self, outputs: Outputs, suffix: str) -> None:
        """Their names are known only once the frames are read, which is done ahead only if one may be taken."""
        atomic.check_writable(self.target)
        present = self.target.rglob("*." + suffix) if self._kind == "bag" else self.target.glob("*." + suffix)
        beginning = r"\d" if self._kind == "bag" else re.escape(f"{self.source.stem}_")
        if all(is_finished(file, self._record) for file in present if re.match(beginning, file.name)):
            return
        with self._opened() as (recording, playbacks):
            for track, playback in playbacks.items():
                folder = self._stills_folder(track, len(playbacks))
                names = [name for _, name in named_samples(recording, track, playback, 1, suffix)]
                for name in filter(None, names):
                    outputs.claim(folder / name, self._record)

    def survey(self) -> list[Frame]:
        with self._opened() as (recording, playbacks):
            return survey_frames(recording, playbacks, self._enhancer)

    def run(self) -> Counter[str]:
        """Gives the number of files that were `written`, and `skipped` as finished."""
        shape = None
        while True:
            try:
                return self._write(shape)
            except OutgrownError as error:
                log.info("%s, so the video starts again at that size, and smaller frames are scaled up", error)
                shape = error.shape

    def _write(self, shape: Shape | None) -> Counter[str]:
        request = self._request
        with self._opened() as (recording, playbacks):
            replays = replays_for(recording, playbacks, self._enhancer, request.parameters.controls(), request.stereo)
            self._playbacks = playbacks
            counts = Counter(written=1)
            if request.pictures:
                counts.clear()
                for track, playback in playbacks.items():
                    folder = self._stills_folder(track, len(playbacks))
                    atomic.clear_drafts(folder)
                    counts += enhance_to_pictures(
                        recording,
                        track,
                        playback,
                        replays[track],
                        folder,
                        request.pictures,
                        request.side_by_side,
                        self._record,
                        lambda file: not request.overwrite and is_finished(file, self._record),
                    )
            elif self._kind == "bag" and not is_video_name(self.target):
                from cluie_ros.batch.bag import enhance_to_bag
                from cluie_ros.io.recordings.bag import BagRecording

                assert isinstance(recording, BagRecording)
                added = enhance_to_bag(recording, playbacks, replays, request.window, self.target, self._record)
                log.info("added %s", ", ".join(added))
            else:
                ((track, playback),) = playbacks.items()
                compare = self._kind == "bag" or request.side_by_side
                enhance_to_video(recording, track, playback, replays[track], self.target, compare, self._record, shape)
            log.info("enhanced %d frames", self.frames)
            for note in (*recording.notes, *recording.advice):
                log.info("%s", note)
            for loss in recording.losses:
                log.warning("the input is incomplete, and was enhanced as far as it goes: %s", loss)
            for track, playback in playbacks.items():
                for complaint in filter(None, [*playback.complaints(), replays[track].notice]):
                    log.warning("%s: %s", track, complaint)
        return counts
