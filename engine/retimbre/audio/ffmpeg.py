"""Decoding by FFmpeg, to the frames that were recorded: no codec's padding, and in time with any picture."""

import os
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import av
import numpy as np
from av.container import InputContainer

from retimbre.audio import tags
from retimbre.audio.buffer import BLOCK, Samples, spans
from retimbre.audio.container import Container, Part
from retimbre.audio.decoded import Decoded, badly_joined, damaged
from retimbre.audio.metadata import Cue, Metadata

# A WAV channel mask's bits, by FFmpeg's names
_SPEAKERS = "FL FR FC LFE BL BR FLC FRC BC SL SR TC TFL TFC TFR TBL TBC TBR".split()  # noqa: SIM905
_STATE_THEIR_LENGTH = {"ape", "au", "flac", "matroska", "mov", "ogg", "tta", "wv"}  # For the rest, FFmpeg may guess it.
_MOST_PADDING = 8192  # frames; a file that runs further past its stated length has outgrown the statement
_MP3_DECODER_DELAY = 529  # frames, which the format's filter bank adds
_SLACK_S = 0.1  # between what timestamps say and what decodes
_JUNK_S = 0.5  # A tag at a file's end may happen to decode to this much.


@contextmanager
def with_ffmpeg(path: Path, file: BinaryIO, container: Container) -> Iterator[Decoded | None]:
    """None if it finds no audio. With no protocol allowed, a playlist in disguise cannot open files or the network."""
    options = {"protocol_whitelist": "none", "ignore_length": str(int(container.state == "unfinished"))}
    links = container.links or (range(file.seek(0, os.SEEK_END)),)
    span = range(links[0].start, links[-1].stop)
    try:  # a part has no name, so FFmpeg goes by the content alone
        media = av.open(Part(file, span), "r", container_options=options, metadata_errors="replace")
    except (av.FFmpegError, OSError):
        yield None
        return
    with media:
        track = next((one for one in media.streams.audio if one.codec_context and one.rate and one.channels), None)
        yield None if track is None else _Decoder(path, media, track, container, len(span)).stream()


class _Decoder:
    def __init__(
        self, path: Path, media: InputContainer, track: av.AudioStream, container: Container, size: int
    ) -> None:
        self._path, self._media, self._track, self._container = path, media, track, container
        self._rate, self._channels, self._format = track.rate, track.channels, media.format.name.split(",")[0]
        self._tags, self._lossless = {**media.metadata, **track.metadata}, track.codec_context.codec.lossless
        self._filmed = any(not video.disposition & video.disposition.attached_pic for video in media.streams.video)
        self._origin_s = (media.start_time or 0) / av.time_base
        self._lead_s = max(self._seconds(track.start_time) - self._origin_s, 0) if self._filmed else 0
        stated_s = self._seconds(track.duration)
        self._stated_s = self._lead_s + stated_s if stated_s else (media.duration or 0) / av.time_base
        # A guess from the bit rate never takes more bytes than there are.
        self._sure = self._format in _STATE_THEIR_LENGTH or (
            self._format == "mp3" and self._stated_s * (track.bit_rate or 0) / 8 > 1.02 * size
        )
        self._priming, self._length = self._gapless()
        self._others_end_s = self._last_packet_s = 0.0
        options = {"err_detect": "crccheck+explode"} if self._lossless else {}
        track.codec_context.options = options | ({"flags2": "+skip_manual"} if self._format == "caf" else {})

    def stream(self) -> Decoded:
        names = [channel.name for channel in self._track.layout.channels]
        bits = [_SPEAKERS.index(name) for name in names] if len({*names} & {*_SPEAKERS}) == self._channels else []
        seconds = self._length / self._rate if self._length else self._stated_s
        cues = (
            Cue(round(one["start"] * (one["time_base"] or 0) * self._rate), one["metadata"].get("title", "").encode())
            for one in self._media.chapters()
        )
        fields = {"speakers": sum(1 << bit for bit in bits) or None, "cues": tuple(cues)}
        fields |= tags.from_text(self._tags, seconds) | tags.from_chunks(self._container, seconds)
        order = np.argsort(bits) if bits != sorted(bits) else slice(None)
        blocks = (block[:, order] for block in self._trimmed())
        return Decoded(self._rate, self._channels, seconds, blocks, Metadata(**fields))  # type: ignore[arg-type]

    def _seconds(self, ticks: int | None) -> float:
        return float((ticks or 0) * (self._track.time_base or 0))

    def _gapless(self) -> tuple[int, int | None]:
        """The priming that FFmpeg leaves in, and the true length, where only Apple's ways of stating them do."""
        if len(table := self._container.chunks.get(b"pakt", b"")) >= 20:
            length, priming = struct.unpack_from(">8xQI", table)
            return priming if priming <= _MOST_PADDING else 0, length or None
        stated = re.match(r" *[0-9A-F]{8} 0000([0-9A-F]{4}) [0-9A-F]{8} ([0-9A-F]{16})", self._tags.get("iTunSMPB", ""))
        if stated and self._format == "mov":
            return 0, int(stated[2], 16) or None
        if stated and self._format == "mp3" and not self._track.start_time:  # else a later encoder copied the tag
            return int(stated[1], 16) + _MP3_DECODER_DELAY, int(stated[2], 16) or None
        return 0, None

    def _trimmed(self) -> Iterator[Samples]:
        """Whole blocks. The last frames are held back until it is known how many of them are padding."""
        held, count, given = [np.zeros((0, self._channels), np.float32)], 0, -self._priming
        for samples in self._decoded():
            held.append(samples)
            if (count := count + len(samples)) >= BLOCK + _MOST_PADDING:
                block, rest = np.split(np.concatenate(held), [-_MOST_PADDING])
                yield block[max(-given, 0) :]
                held, count, given = [rest], len(rest), given + len(block)
        padding = 0 if self._length is None else given + count - self._length
        yield np.concatenate(held)[max(-given, 0) : count - padding if 0 < padding <= _MOST_PADDING else count]

    def _decoded(self) -> Iterator[Samples]:
        """Beside a picture, the time before the sound starts and any dropout in it are silence."""
        to_floats, count, last = av.AudioResampler("flt"), 0, 0
        for frame in self._frames():
            late_s = (frame.time or 0) - self._origin_s - count / self._rate if count else self._lead_s
            gap = round(late_s * self._rate) if self._filmed and (late_s > _SLACK_S or not count) else 0
            yield from (np.zeros((stop - start, self._channels), np.float32) for start, stop in spans(gap, BLOCK))
            for floats in to_floats.resample(frame):
                yield np.asarray(floats.to_ndarray(), np.float32).reshape(floats.samples, self._channels)
            count, last = count + gap + frame.samples, frame.samples
        exact = self._lossless and self._track.duration and not self._filmed
        reached_s = max(count / self._rate, 0 if self._track.duration else self._others_end_s - self._origin_s)
        if self._sure and reached_s < self._stated_s - (0.002 if exact else _SLACK_S):
            raise damaged(self._path)
        if self._format == "mov" and self._length is None:  # the edit list is rounded, and the sample table is not
            padding = last - round(self._last_packet_s * self._rate)
            self._length = count - padding if padding > 0 else None if exact else round(self._stated_s * self._rate)

    def _frames(self) -> Iterator[av.AudioFrame]:
        """Bytes that do not decode are a tag if they lie at an end, or where files were joined. Elsewhere, damage."""
        first, after_fault = None, None
        for packet in self._packets():
            try:
                frames = self._track.decode(packet)
            except av.FFmpegError:
                if first and not bytes(packet).startswith((b"ID3", b"TAG")):
                    after_fault = after_fault or 0
                continue
            for frame in frames:
                shape = (frame.rate, frame.layout.nb_channels, frame.layout.name, frame.format.name)
                first = first or (self._rate, self._channels, *shape[2:])
                if after_fault is None and shape == first:
                    self._last_packet_s = self._seconds(packet.duration)
                    yield frame
                elif (after_fault := (after_fault or 0) + frame.samples) > _JUNK_S * self._rate:
                    raise badly_joined(self._path)

    def _packets(self) -> Iterator["av.Packet[Any]"]:
        try:
            for packet in self._media.demux():
                if packet.is_corrupt and not self._container.kind:
                    raise damaged(self._path)
                if packet.stream.index == self._track.index:
                    yield packet
                elif packet.pts is not None and packet.time_base:
                    end_s = float((packet.pts + (packet.duration or 0)) * packet.time_base)
                    self._others_end_s = max(self._others_end_s, end_s)
        except (av.FFmpegError, OSError) as error:
            if not self._sure:  # else the length will tell whether this was only a tag after the end
                raise damaged(self._path) from error
