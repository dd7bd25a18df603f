"""Carries out a plan: checks every output first, writes those that aren't finished, and counts what became of each."""

import contextlib
import filecmp
import itertools
import logging
import shutil
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

from cluie_ros.backends import Size
from cluie_ros.base import atomic
from cluie_ros.base.console.progress import progress
from cluie_ros.base.errors import CluieError, FrameError
from cluie_ros.base.frame import AnyFrame
from cluie_ros.base.provenance import digest
from cluie_ros.batch.plan import EnhanceRequest, is_video_name, make_plan
from cluie_ros.batch.recordings import RecordingJob
from cluie_ros.batch.resume import Outputs
from cluie_ros.batch.stills import Play, StillEnhancer, common_bit_depth
from cluie_ros.correction import maps
from cluie_ros.enhancer import Enhancer
from cluie_ros.io.dive_folder import describe_files
from cluie_ros.io.messages import FrameMeta, Header
from cluie_ros.io.picture_files.photographs import write_pages
from cluie_ros.io.recordings import Sample
from cluie_ros.io.recordings.files import eye_folders
from cluie_ros.io.recordings.kinds import name_input
from cluie_ros.io.sidecars import SUBTITLES, subtitles_from
from cluie_ros.stream.cleaner import NO_VIDEO
from cluie_ros.stream.replay import Replay

log = logging.getLogger(__name__)

STILL_SIZE = 256


class Batch:
    def __init__(self, request: EnhanceRequest, open_enhancer: Callable[[Size], Enhancer]) -> None:
        if request.stereo and request.fps and not is_video_name(request.target):
            raise CluieError("--stereo gives a pair of folders one colour map a pair, with no --fps; leave out one")
        self._request = request
        self._plan = plan = make_plan(request)
        self._outputs = Outputs(request.overwrite)
        self._counts: Counter[str] = Counter()
        self._failures: list[str] = []
        self._job_in_hand: RecordingJob | None = None
        still_size = STILL_SIZE if request.size == "auto" and not request.fps else request.size
        self._for_images = open_enhancer(still_size if plan.images else request.size)
        one_size = not (plan.images and plan.recordings) or still_size == request.size
        self._for_video = self._for_images if one_size else open_enhancer(request.size)

        sources = progress([*plan.images, *plan.recordings], "reading", unit="file")
        self._names = {source: name_input(source) for source in sources}
        # A lone bag's cameras each keep a matrix of their own, unless it is to be saved.
        self._one_map = request.holds and bool(plan.images or request.save_map or request.source not in plan.recordings)
        shared = self._shared(list(self._names)) if self._one_map else None
        self._jobs = [
            RecordingJob(request, self._for_video, source, target, self._names[source], shared)
            for source, target in plan.recordings.items()
        ]
        stated_depth = request.parameters.bit_depth
        judged_depth = 0 if stated_depth else common_bit_depth(list(plan.images))
        self._stills = StillEnhancer(self._for_images, stated_depth, judged_depth, request.side_by_side)
        self._groups = self._image_groups()
        self._records = self._image_records(shared, stated_depth or judged_depth)
        self._map_record = self._for_images.record(name_input(request.source) if request.save_map else "")

    def _shared(self, sources: list[Path]) -> str:
        return f"{len(sources)} files {digest(' '.join(self._names[source] for source in sources).encode())}"

    def _image_groups(self) -> list[list[Path]]:
        """The images of a group depend on one another: they are a stereo pair, or one camera's frames."""
        request, files = self._request, list(self._plan.images)
        if request.fps and files:
            return [files]
        if not (request.stereo and files and request.source.is_dir()):
            return [[file] for file in files]
        eyes = zip(*eye_folders(request.source).values(), strict=True)
        pairs = [[file for file in pair if file in self._plan.images] for pair in eyes]
        paired = {file for pair in pairs for file in pair}
        return [*filter(None, pairs), *([file] for file in files if file not in paired)]

    def _image_records(self, shared: str | None, bit_depth: int) -> dict[Path, str]:
        request, records = self._request, {}
        settings = {each: getattr(request, each) for each in ("holds", "stereo", "side_by_side", "fps")}
        if request.fps:
            settings |= {each: getattr(request.parameters, each) for each in ("smoothing", "snow", "denoise")}
        for group in self._groups:
            others = shared or (self._shared(group) if len(group) > 1 else None)
            for file in group:
                records[file] = self._for_images.record(
                    self._names[file], request.one_transform, **settings, bit_depth=bit_depth, shared_with=others
                )
        return records

    def run(self) -> None:
        self._claim_outputs()
        root = self._request.source if self._request.source.is_dir() else self._request.source.parent
        for line in describe_files(root, self._plan.ignored):
            log.warning("%s", line)
        try:
            if self._one_map and (self._request.pictures or set(self._outputs.claimed) - self._outputs.finished):
                self._hold()
            self._save_map()
            self._copy(root)
            self._enhance_images()
            self._enhance_recordings()
        except KeyboardInterrupt:
            job = self._job_in_hand
            within = f", and {job.frames} frames into {job.source}" if job else ""
            log.info("stopped with %s%s; the same command goes on from the last whole file", self._tally(), within)
            raise
        finally:
            self._for_images.close()
            if self._for_video is not self._for_images:
                self._for_video.close()
        if self._failures:
            raise CluieError(f"{'; '.join(self._failures)}; of the others, {self._tally()}")
        log.info("wrote %s: %s", self._request.target, self._tally())

    def _tally(self) -> str:
        counts = self._counts + Counter(ignored=len(self._plan.ignored))
        words = {"copied": "copied", "skipped": "skipped as already done", "ignored": "ignored"}
        others = (f"{counts[kind]} {word}" for kind, word in words.items() if counts[kind])
        return ", ".join([f"{counts['written']} enhanced", *others])

    def _claim_outputs(self) -> None:
        outputs, request = self._outputs, self._request
        for file, output in self._plan.images.items():
            outputs.claim(output, self._records[file])
        for job in self._jobs:
            job.claim(outputs)
        for output, file in self._plan.copies.items():
            outputs.claim_copy(output, output.is_file() and self._is_copy(file, output))
        if request.save_map:
            taken = [*outputs.claimed, *self._names, *self._plan.copies.values()]
            if request.save_map.resolve() in {path.resolve() for path in taken}:
                raise CluieError(f"{request.save_map} is an input or another output; give the map its own name")
            outputs.claim(request.save_map, self._map_record)
        outputs.check()

    def _hold(self) -> None:
        smalls = self._stills.survey(list(self._plan.images))
        for job in list(self._jobs):
            with self._attempt(job):
                smalls += job.survey()
        if smalls:  # or nothing could be read, which is said in its turn
            self._for_images.held = self._for_video.held = self._for_images.one_map(smalls)

    def _save_map(self) -> None:
        path, held = self._request.save_map, self._for_images.held
        if path and held is not None:
            if path not in self._outputs.finished:
                maps.save_map(path, held, self._map_record)
                log.info("saved the colour map to %s", path)
            self._for_images.held = self._for_video.held = maps.rounded(held)  # as whoever loads it will apply it

    def _retimed(self, file: Path) -> bytes | None:
        """Subtitles that --start has moved."""
        start = self._request.window.start
        return subtitles_from(file.read_bytes(), start) if start and file.suffix.lower() in SUBTITLES else None

    def _is_copy(self, file: Path, output: Path) -> bool:
        retimed = self._retimed(file)
        return filecmp.cmp(file, output, shallow=False) if retimed is None else retimed == output.read_bytes()

    def _copy(self, root: Path) -> None:
        copied = {}
        for output, file in self._plan.copies.items():
            if output in self._outputs.finished:
                self._counts["skipped"] += 1
                continue
            with atomic.staged(output) as draft:
                if (retimed := self._retimed(file)) is None:
                    shutil.copyfile(file, draft)
                else:
                    draft.write_bytes(retimed)
            self._counts["copied"] += 1
            copied[file] = "copied, as labels, masks, depth maps or sidecars"
        for line in describe_files(root, copied):
            log.info("%s", line)

    def _player(self) -> Play | None:
        request, controls = self._request, self._request.parameters.controls()
        if not request.fps:
            if self._plan.images and (controls.snow or controls.denoise):
                log.warning("%s; give --fps if they are one camera's frames", NO_VIDEO)
            return None
        replay = Replay(self._for_images, controls=controls)
        times = itertools.count(0, request.window.stride / request.fps)

        def play(frame: AnyFrame) -> AnyFrame:
            return replay.play(Sample(next(times), FrameMeta(Header(0)), frame, 0))

        return play

    def _unfinished_images(self) -> Iterator[Path]:
        """With the rest of their groups, and with each stereo pair's matrix held when its turn comes."""
        by_pair = self._request.stereo and self._for_images.held is None
        for group in self._groups:
            if all(self._plan.images[file] in self._outputs.finished for file in group):
                self._counts["skipped"] += len(group)
                continue
            if by_pair and (smalls := self._stills.survey(group)):
                self._for_images.held = self._for_images.one_map(smalls)
            yield from group
        if by_pair:
            self._for_images.held = None

    def _enhance_images(self) -> None:
        images, play = self._plan.images, self._player()
        left_out, failed = list[list[str]](), 0
        for file in progress(self._unfinished_images(), total=len(images), unit="picture"):
            try:
                pages = self._stills.enhance(file, play)
                if images[file] in self._outputs.finished:
                    self._counts["skipped"] += 1
                    continue
                if lacking := write_pages(images[file], pages, self._records[file]):
                    left_out.append(lacking)
                self._counts["written"] += 1
            except FrameError as error:
                if file == self._request.source:
                    raise
                log.warning("%s", error)
                failed += 1
        if left_out:
            what = ", ".join(dict.fromkeys(itertools.chain(*left_out)))
            log.warning("left out of %d of the pictures, which can't keep it: %s", len(left_out), what)
        if failed:
            self._failures.append(f"{failed} of {len(images)} pictures could not be enhanced")

    def _enhance_recordings(self) -> None:
        for job in list(self._jobs):
            if job.target in self._outputs.finished:
                self._counts["skipped"] += 1
                continue
            if job.source != self._request.source:
                log.info("enhancing %s", job.source)
            with self._attempt(job):
                self._counts += job.run()

    @contextlib.contextmanager
    def _attempt(self, job: RecordingJob) -> Iterator[None]:
        """One bad recording of a folder doesn't stop the others."""
        self._job_in_hand = job
        try:
            yield
        except CluieError as error:
            if job.source == self._request.source:
                raise
            self._failures.append(str(error))
            self._jobs.remove(job)
        self._job_in_hand = None
