"""Carries out a plan: checks every output first, writes those that aren't finished, and counts what became of each."""

import contextlib
import errno
import filecmp
import itertools
import logging
import os
import shutil
from collections import Counter
from collections.abc import Callable, Iterator
from datetime import datetime
from pathlib import Path

from cluie_ros.backends import Size
from cluie_ros.base import atomic
from cluie_ros.base.console.progress import progress
from cluie_ros.base.errors import CluieError, FrameError
from cluie_ros.base.file_set import FileSet
from cluie_ros.base.frame import AnyFrame
from cluie_ros.base.limits import MAX_PIXELS
from cluie_ros.base.provenance import digest, read_record
from cluie_ros.batch.mosaics import enhance_mosaic
from cluie_ros.batch.placing import StillsTable
from cluie_ros.batch.plan import EnhanceRequest, is_video_name, make_plan
from cluie_ros.batch.recordings import RecordingJob
from cluie_ros.batch.resume import Outputs, is_finished
from cluie_ros.batch.stills import Play, StillEnhancer
from cluie_ros.correction import maps
from cluie_ros.correction.colour_map import ColourMap
from cluie_ros.correction.light_field import Range
from cluie_ros.enhancer import Enhancer
from cluie_ros.io.dive_folder import describe_files
from cluie_ros.io.image_files import tiff
from cluie_ros.io.image_files.depths import common_bit_depth
from cluie_ros.io.image_files.exif import own_position, read_exif, taken_at
from cluie_ros.io.image_files.mosaic import is_mosaic
from cluie_ros.io.image_files.photographs import write_pages
from cluie_ros.io.messages import FrameMeta, Header
from cluie_ros.io.recordings import Sample, open_recording
from cluie_ros.io.recordings.files import dates_of, eye_folders
from cluie_ros.io.recordings.kinds import name_input
from cluie_ros.io.sidecars import SUBTITLES, subtitles_from
from cluie_ros.io.telemetry import Reading
from cluie_ros.io.whereabouts import Spans, Whereabouts
from cluie_ros.stream.cleaner import NO_VIDEO
from cluie_ros.stream.replay import Replay

log = logging.getLogger(__name__)

STILL_SIZE = 256


class Batch:
    def __init__(self, request: EnhanceRequest, open_enhancer: Callable[[Size], Enhancer]) -> None:
        if request.stereo and request.fps and not is_video_name(request.target):
            raise CluieError("--stereo gives a pair of folders one colour matrix a pair, with no --fps; leave out one")
        self._request = request
        self._root = request.source if request.source.is_dir() else request.source.parent
        self._plan = plan = make_plan(request)
        self._outputs = Outputs(request.overwrite)
        self._counts: Counter[str] = Counter()
        self._failures = list(plan.clashes)
        self._failed: set[Path] = set()
        self._job_in_hand: RecordingJob | None = None
        still_size = STILL_SIZE if request.size == "auto" and not request.fps else request.size
        self._for_images = open_enhancer(still_size if plan.images else request.size)
        one_size = not (plan.images and plan.recordings) or still_size == request.size
        self._for_video = self._for_images if one_size else open_enhancer(request.size)

        sources = progress([*plan.images, *plan.recordings], "reading", unit="file")
        self._names = {source: name_input(source) for source in sources}
        self._whereabouts = Whereabouts(request.given, self._dates)
        is_one_image = request.source in plan.images
        self._table = StillsTable(plan.images[request.source].parent if is_one_image else request.target)
        self._mosaics = set(filter(is_mosaic, plan.images))
        # A lone bag's cameras each keep a matrix of their own, unless it is to be saved.
        self._one_map = request.holds and bool(plan.images or request.save_map or request.source not in plan.recordings)
        shared = self._shared(list(self._names)) if self._one_map else None
        self._jobs = [
            RecordingJob(request, self._for_video, source, target, self._names[source], shared, self._whereabouts)
            for source, target in plan.recordings.items()
        ]
        self._groups = self._image_groups()
        stated_depth = request.parameters.bit_depth
        depth = stated_depth or self._for_images.bit_depth or self._judged_depth(shared)
        self._stills = StillEnhancer(self._for_images, stated_depth, depth, request.side_by_side)
        self._records = self._image_records(shared, depth)
        source_name = name_input(request.source) if request.save_map else ""
        self._map_record = self._for_images.record(source_name, True, **request.settings | {"bit_depth": depth})

    def _dates(self) -> Spans:
        spans = dates_of(self._plan.images)
        for source in self._plan.recordings:
            with contextlib.suppress(CluieError), contextlib.closing(open_recording(source)) as recording:
                spans += recording.dates()  # one that can't be read is named when its turn comes
        return spans

    def _judged_depth(self, shared: str | None) -> int:
        """Judging reads every image, so where all are finished their record's word is taken."""
        images = self._plan.images
        match read_record(next(iter(images.values()))) if images and not self._request.overwrite else None:
            case {"settings": {"bit_depth": int(depth)}}:
                records = self._image_records(shared, depth)
                if all(is_finished(output, records[file]) for file, output in images.items()):
                    return depth
        return common_bit_depth(list(images))

    def _shared(self, sources: list[Path]) -> str:
        return f"{len(sources)} files {digest(os.fsencode(' '.join(self._names[source] for source in sources)))}"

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
        # These choose which images are enhanced, or act on video, and change no image that stands alone.
        idle = {"window", "topics", "every", *(() if request.fps else ("smoothing", "snow", "denoise"))}
        settings = {name: value for name, value in request.settings.items() if name not in idle}
        for group in self._groups:
            others = shared or (self._shared(group) if len(group) > 1 else None)
            for file in group:
                own = {"bit_depth": bit_depth, "shared_with": others} | (
                    {"contrast": 0.0} if file in self._mosaics else {}
                )
                records[file] = self._for_images.record(self._names[file], request.one_transform, **settings | own)
        return records

    def run(self) -> None:
        self._claim_outputs()
        doubtful = dict.fromkeys(self._plan.doubtful, "taken for masks or depth maps by their names, and not enhanced")
        for line in describe_files(self._root, self._plan.ignored | doubtful):
            log.warning("%s", line)
        try:
            if self._one_map and (self._request.pictures or set(self._outputs.claimed) - self._outputs.finished):
                self._hold()
            self._save_map()
            self._copy()
            self._enhance_images()
            self._enhance_recordings()
            self._table.write(self._request.overwrite)
        except KeyboardInterrupt:
            job = self._job_in_hand
            within = f", and {job.frames} frames into {job.source}" if job else ""
            log.info("stopped with %s%s; the same command goes on from the last whole file", self._tally(), within)
            raise
        finally:
            self._for_images.close()
            if self._for_video is not self._for_images:
                self._for_video.close()
        light = self._for_images.held and self._for_images.held.light
        if light and (complaint := self._whereabouts.complaint(light.usual_range)):
            log.warning("%s", complaint)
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
        if request.given.telemetry and not request.overwrite and self._table.is_anothers:
            outputs.refuse(self._table.path, "is no table of ours")
        if (
            FileSet([*request.given.telemetry, *self._plan.copies.values()]).find(self._table.path)
            and request.given.telemetry
        ):
            raise CluieError(f"writing {self._table.path} would overwrite an input; choose another output")
        if request.save_map:
            outputs.claim(request.save_map, self._map_record)
        outputs.check()

    def _hold(self) -> None:
        smalls = self._stills.survey(list(self._plan.images))
        for job in list(self._jobs):
            with self._attempt(job):
                smalls += job.survey()
        if smalls:  # or nothing could be read, which is said in its turn
            self._for_images.held = self._for_video.held = ColourMap(self._for_images.one_map(smalls))

    def _save_map(self) -> None:
        path, held = self._request.save_map, self._for_images.held
        if path and held is not None:
            if path not in self._outputs.finished:
                maps.save_map(path, held, self._map_record, self._outputs.may_replace(path))
                log.info("saved the map to %s", path)
            self._for_images.held = self._for_video.held = held.as_saved()  # as whoever loads it will apply it

    def _retimed(self, file: Path) -> bytes | None:
        """Subtitles that --start has moved."""
        start = self._request.window.start
        return subtitles_from(file.read_bytes(), start) if start and file.suffix.lower() in SUBTITLES else None

    def _is_copy(self, file: Path, output: Path) -> bool:
        with contextlib.suppress(OSError):
            retimed = self._retimed(file)
            return filecmp.cmp(file, output, shallow=False) if retimed is None else retimed == output.read_bytes()
        return False

    def _copy(self) -> None:
        copied = {}
        for output, file in self._plan.copies.items():
            if output in self._outputs.finished:
                self._counts["skipped"] += 1
                continue
            with self._file_attempt(file), atomic.staged(output, self._outputs.may_replace(output)) as draft:
                if (retimed := self._retimed(file)) is None:
                    shutil.copyfile(file, draft)
                else:
                    draft.write_bytes(retimed)
            if file not in self._failed:
                self._counts["copied"] += 1
                copied[file] = "copied, as labels, masks, depth maps or sidecars"
        if uncopied := len(self._failed):
            self._failures.append(f"{uncopied} of {len(self._plan.copies)} other files could not be copied")
        for line in describe_files(self._root, copied):
            log.info("%s", line)

    def _player(self) -> Play | None:
        request, controls = self._request, self._request.parameters.controls()
        if not request.fps:
            if self._plan.images and (controls.snow or controls.denoise):
                log.warning("%s; give --fps if they are one camera's frames", NO_VIDEO)
            return None
        replay = Replay(self._for_images, controls=controls)
        times = itertools.count(0, request.window.stride / request.fps)

        def play(frame: AnyFrame, distance: Range) -> AnyFrame:
            return replay.play(Sample(next(times), FrameMeta(Header(0), range=distance), frame, 0))

        return play

    def _unfinished_images(self) -> Iterator[Path]:
        """With the rest of their groups, and with each stereo pair's matrix held when its turn comes."""
        by_pair = self._request.stereo and self._for_images.held is None
        for group in self._groups:
            if all(self._plan.images[file] in self._outputs.finished for file in group):
                self._counts["skipped"] += len(group)
                continue
            if by_pair and (smalls := self._stills.survey(group)):
                self._for_images.held = ColourMap(self._for_images.one_map(smalls))
            yield from group
        if by_pair:
            self._for_images.held = None

    def _place(self, file: Path) -> tuple[datetime | None, Reading]:
        if not self._request.given.telemetry:
            return None, Reading()
        when = taken_at(exif := read_exif(file))
        reading = self._whereabouts.of_files.at(when)
        return when, reading._replace(position=own_position(exif) or reading.position)

    def _enhance_image(self, file: Path, play: Play | None, reading: Reading) -> list[str]:
        """Gives what had to be left out."""
        output, record, held = self._plan.images[file], self._records[file], self._for_images.held
        may_replace, is_done = self._outputs.may_replace(output), output in self._outputs.finished
        if file not in self._mosaics:
            name = file.relative_to(self._root)
            pages = self._stills.enhance(
                file, play, self._whereabouts.range_of_file(file, name) if held and held.needs_range else None
            )
            lacking = [] if is_done else write_pages(output, pages, record, reading, may_replace)
        elif self._request.side_by_side or output.suffix.lower() not in tiff.SUFFIXES:
            raise FrameError(f"{file} is past the limit of {MAX_PIXELS:,} pixels for all but a plain TIFF; write that")
        else:
            log.info("%s is a mosaic, so it is corrected by tiles, with no detail stage", file.name)
            lacking = enhance_mosaic(file, output, self._for_images, self._stills.enhanced, record, may_replace)
        self._counts["skipped" if is_done else "written"] += 1
        return lacking

    @contextlib.contextmanager
    def _file_attempt(self, file: Path) -> Iterator[None]:
        """One bad file of a folder doesn't stop the others. A full disk does."""
        try:
            yield
        except (CluieError, OSError) as error:
            if file == self._request.source or getattr(error, "errno", 0) == errno.ENOSPC:
                raise
            log.warning("%s", f"{file} was left out: {error.strerror}" if isinstance(error, OSError) else error)
            self._failed.add(file)

    def _enhance_images(self) -> None:
        images, play = self._plan.images, self._player()
        left_out, readings = list[list[str]](), {file: self._place(file) for file in images}
        for file in progress(self._unfinished_images(), total=len(images), unit="image"):
            with self._file_attempt(file):
                if lacking := self._enhance_image(file, play, readings[file][1]):
                    left_out.append(lacking)
        for file in images.keys() - self._failed if self._request.given.telemetry else ():
            self._table.add(images[file], *readings[file])
        if left_out:
            what = ", ".join(dict.fromkeys(itertools.chain(*left_out)))
            log.warning("left out of %d of the images, which can't keep it: %s", len(left_out), what)
        if failed := len(self._failed & images.keys()):
            self._failures.append(f"{failed} of {len(images)} images could not be enhanced")

    def _enhance_recordings(self) -> None:
        for job in list(self._jobs):
            if job.target in self._outputs.finished:
                self._counts["skipped"] += 1
                continue
            if job.source != self._request.source:
                log.info("enhancing %s", job.source)
            with self._attempt(job):
                self._counts += job.run(self._outputs, self._table)

    @contextlib.contextmanager
    def _attempt(self, job: RecordingJob) -> Iterator[None]:
        """One bad recording of a folder doesn't stop the others."""
        self._job_in_hand = job
        try:
            yield
        except (CluieError, OSError) as error:
            if getattr(error, "errno", 0) == errno.ENOSPC or job.source == self._request.source:
                raise
            self._failures.append(str(error))
            self._jobs.remove(job)
        self._job_in_hand = None
