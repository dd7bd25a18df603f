"""Enhances one video, bag or folder of frames."""

import contextlib
import json
import logging
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from cluie_ros.base import atomic
from cluie_ros.base.errors import CluieError
from cluie_ros.base.frame import Frame
from cluie_ros.base.provenance import read_record
from cluie_ros.batch.frames import StillTaker, named_samples
from cluie_ros.batch.placing import StillsTable
from cluie_ros.batch.plan import EnhanceRequest, is_video_name
from cluie_ros.batch.resume import Outputs, is_finished
from cluie_ros.batch.video import enhance_to_video
from cluie_ros.enhancer import Enhancer
from cluie_ros.io.recordings import Playback, Recording, kind_of, open_recording
from cluie_ros.io.recordings.files import VideoRecording
from cluie_ros.io.video_files.videos import OutgrownError
from cluie_ros.io.video_files.writer import Shape
from cluie_ros.io.whereabouts import Whereabouts
from cluie_ros.stream.replay import Replay
from cluie_ros.stream.survey import replays_for, survey_frames

log = logging.getLogger(__name__)

FOLDER_RATE = 30.0  # of a video made from images


class RecordingJob:
    """`shared` names the other inputs that its colour matrix is made from, if there are any."""

    def __init__(
        self,
        request: EnhanceRequest,
        enhancer: Enhancer,
        source: Path,
        target: Path,
        name: str,
        shared: str | None,
        whereabouts: Whereabouts,
    ) -> None:
        self.source = source
        self.target = target
        self._request = request
        self._enhancer = enhancer
        self._kind = kind_of(source)
        self._playbacks: dict[str, Playback] = {}
        self._bit_depths: dict[str, int] = {}
        self._whereabouts = whereabouts
        self._record = enhancer.record(name, request.one_transform, **request.settings, shared_with=shared)

    @property
    def frames(self) -> int:
        """Enhanced so far."""
        return sum(playback.frames for playback in self._playbacks.values())

    @contextlib.contextmanager
    def _opened(self) -> Iterator[tuple[Recording, dict[str, Playback]]]:
        request = self._request
        rate = request.fps or (FOLDER_RATE if self._kind == "folder" else None)
        # A still can't say that it is HDR, and a map that is saved must suit stills and video alike.
        srgb = bool(request.pictures or request.save_map or request.parameters.map)
        with contextlib.closing(open_recording(self.source, rate, request.stereo, srgb)) as recording:
            among_others = self.source != request.source and self._kind != "bag"
            tracks = recording.tracks(None if among_others else request.topics)
            if len(tracks) > 1 and is_video_name(self.target):
                raise CluieError(f"a video shows one camera; choose with --topic from {', '.join(tracks)}")
            if request.save_map and len(tracks) > (2 if request.stereo else 1):
                raise CluieError(f"a saved map is of one camera; choose with --topic from {', '.join(tracks)}")
            for track in set(tracks) - self._bit_depths.keys():
                self._bit_depths[track] = (
                    request.parameters.bit_depth or self._enhancer.bit_depth or recording.bit_depth(track)
                )
            yield recording, {track: self._playback(recording, track) for track in tracks}

    def _playback(self, recording: Recording, track: str) -> Playback:
        held = self._enhancer.held
        range_of = self._whereabouts.ranges(recording) if held and held.needs_range else None
        return Playback(self._request.window, self._bit_depths[track], planar=True, range_of=range_of)

    def _stills_folder(self, track: str, cameras: int) -> Path:
        return self.target / re.sub(r"\W+", "_", track.strip("/")) if cameras > 1 else self.target

    def claim(self, outputs: Outputs) -> None:
        if self._request.pictures:
            self._claim_stills(outputs, self._request.pictures)
        else:
            outputs.claim(self.target, self._record, is_bag=self._kind == "bag" and not is_video_name(self.target))

    def _present_stills(self) -> list[Path]:
        """The files whose names are like those of its stills."""
        files = self.target.rglob("*") if self._kind == "bag" else self.target.glob("*")
        beginning = r"\d" if self._kind == "bag" else re.escape(f"{self.source.stem}_")
        return [
            file for file in files if re.match(beginning, file.name) and file.suffix == f".{self._request.pictures}"
        ]

    def _remove_stale_stills(self, taken: set[Path]) -> None:
        """Those that an earlier run took from the same source, as their records say."""
        ours, others = json.loads(self._record)["source"], set(self._present_stills()) - taken
        stale = [file for file in others if (read_record(file) or {}).get("source") == ours]
        for file in stale:
            file.unlink()
        if stale:
            log.info("removed %d stills that an earlier run took from %s", len(stale), self.source.name)

    def _take_stills(
        self,
        recording: Recording,
        playbacks: dict[str, Playback],
        replays: dict[str, Replay],
        outputs: Outputs,
        table: StillsTable,
    ) -> Counter[str]:
        taker = StillTaker(
            self._request, recording, self._whereabouts.telemetry(recording), self._record, outputs, table
        )
        for track, playback in playbacks.items():
            folder = self._stills_folder(track, len(playbacks))
            atomic.clear_drafts(folder)
            taker.take(track, playback, replays[track], folder)
        if outputs.overwrite:
            self._remove_stale_stills(taker.taken)
        if isinstance(recording, VideoRecording) and recording.other_tracks:
            others = ", ".join(recording.other_tracks)
            log.warning("%s has a second video track, which gave no stills: track %s", self.source.name, others)
        return taker.counts

    def _claim_stills(self, outputs: Outputs, suffix: str) -> None:
        """Their names are known only once the frames are read, which is done ahead only if one may be taken."""
        atomic.check_writable(self.target)
        if outputs.overwrite or all(is_finished(file, self._record) for file in self._present_stills()):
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

    def run(self, outputs: Outputs, table: StillsTable) -> Counter[str]:
        """Gives the number of files that were `written`, and `skipped` as finished."""
        shape = None
        while True:
            try:
                return self._write(shape, outputs, table)
            except OutgrownError as error:
                log.info("%s, so the video starts again at that size, and smaller frames are scaled up", error)
                shape = error.shape

    def _write(self, shape: Shape | None, outputs: Outputs, table: StillsTable) -> Counter[str]:
        request = self._request
        with self._opened() as (recording, playbacks):
            replays = replays_for(recording, playbacks, self._enhancer, request.parameters.controls(), request.stereo)
            self._playbacks = playbacks
            counts, replace = Counter(written=1), outputs.may_replace(self.target)
            if request.pictures:
                counts = self._take_stills(recording, playbacks, replays, outputs, table)
            elif self._kind == "bag" and not is_video_name(self.target):
                from cluie_ros.batch.bag import enhance_to_bag
                from cluie_ros.io.recordings.bag import BagRecording

                assert isinstance(recording, BagRecording)
                added = enhance_to_bag(
                    recording, playbacks, replays, request.window, self.target, self._record, replace
                )
                log.info("added %s", ", ".join(added))
            else:
                ((track, playback),) = playbacks.items()
                compare = self._kind == "bag" or request.side_by_side
                enhance_to_video(
                    recording, track, playback, replays[track], self.target, compare, self._record, shape, replace
                )
            log.info("enhanced %d frames", self.frames)
            for note in (*recording.notes, *recording.advice):
                log.info("%s", note)
            for loss in recording.losses:
                log.warning("the input is incomplete, and was enhanced as far as it goes: %s", loss)
            for track, playback in playbacks.items():
                for complaint in filter(None, [*playback.complaints(), replays[track].notice]):
                    log.warning("%s: %s", track, complaint)
        return counts
