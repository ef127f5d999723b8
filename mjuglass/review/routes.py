"""The requests that the page makes."""

import json
import threading
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from mjuglass.core import DEFAULT_SIZE, WorkspacePaths
from mjuglass.dataset import has_dataset, read_current_revision
from mjuglass.review.edit_history import EditHistory
from mjuglass.review.frame_index import FrameIndex
from mjuglass.review.live_preview import find_active_file, read_previews
from mjuglass.review.rendering import RAW_DEPTH_KIND, render_image, render_prediction

Query = Mapping[str, str]


class Response(NamedTuple):
    """The body of an HTTP response, and its media type."""

    body: bytes
    content_type: str


class Routes:
    """Answers the page's requests for one workspace. Thread-safe.

    Attributes:
        handlers: The handler of each HTTP method and path.
    """

    def __init__(self, paths: WorkspacePaths) -> None:
        self._paths = paths
        self._edit_history = EditHistory(paths.dataset)
        self._index_lock = threading.Lock()
        self._edit_lock = threading.Lock()
        self._index: FrameIndex | None = None
        self._index_version: object = None
        self.handlers: dict[tuple[str, str], Callable[[Query], Response]] = {
            ("GET", "frames"): self._list_frames,
            ("GET", "frame"): self._describe_frame,
            ("GET", "image"): self._render_image,
            ("GET", "live"): self._read_previews,
            ("POST", "edit"): self._edit_frame,
        }
        self._list_frames({})  # Loads what the first screen needs before it is requested.

    def _refresh_index(self) -> FrameIndex:
        """Return the index, rebuilding it if the dataset, the audit or a run has changed."""
        with self._index_lock:
            files = (self._paths.audit_report, *self._paths.runs.glob("*"))
            modification_times = [path.stat().st_mtime_ns for path in files if path.exists()]
            version = read_current_revision(self._paths.dataset), modification_times
            if self._index is None or self._index_version != version:
                self._index = FrameIndex(self._paths)
                self._index_version = version
            return self._index

    def _get_index(self) -> FrameIndex:
        return self._index or self._refresh_index()

    def _list_frames(self, query: Query) -> Response:
        is_live = find_active_file(self._paths.recordings) is not None
        if not has_dataset(self._paths.dataset):
            return _encode_json(
                {"frames": [], "choices": {}, "size": DEFAULT_SIZE, "is_live": is_live}
            )
        index = self._refresh_index()
        choices = index.list_filter_choices()
        query = {"run": next(iter(choices["run"]), ""), **query}
        # Arrays are much shorter than objects for a large dataset.
        rows = [
            [
                frame.record.id,
                frame.record.split,
                frame.state,
                index.get_score(query["run"], frame.record),
                findings[0].kind if (findings := index.findings.get(frame.record.id)) else None,
            ]
            for frame in index.select_frames(query)
        ]
        return _encode_json(
            {
                "frames": rows,
                "choices": choices,
                "size": index.size,
                "is_live": is_live,
                "simulated_count": sum(frame.record.simulated for frame in index.frames.values()),
            }
        )

    def _describe_frame(self, query: Query) -> Response:
        index = self._get_index()
        frame = index.get_frame(query["id"])
        record = frame.record
        fields = (
            "id",
            "name",
            "source",
            "camera",
            "split",
            "timestamp",
            "mask_origin",
            "simulated",
        )
        simultaneous = index.find_simultaneous_frames(record)
        return _encode_json(
            {
                **{name: getattr(record, name) for name in fields},
                "state": frame.state,
                "tags": frame.tags,
                "findings": [finding._asdict() for finding in index.findings.get(record.id, [])],
                "simultaneous_frames": [[other.camera, other.id] for other in simultaneous],
                "runs": [[name, index.get_score(name, record)] for name in index.runs],
            }
        )

    def _render_image(self, query: Query) -> Response:
        index = self._get_index()
        frame = index.get_frame(query["id"])
        if "run" in query:
            directory = index.runs[query["run"]].directory
            return Response(
                render_prediction(directory, frame.snapshot, frame.store_index), "image/jpeg"
            )
        content_type = (
            "application/octet-stream" if query["kind"] == RAW_DEPTH_KIND else "image/jpeg"
        )
        return Response(
            render_image(query["kind"], frame.snapshot, frame.store_index), content_type
        )

    def _read_previews(self, query: Query) -> Response:
        return _encode_json({"cameras": read_previews(self._paths.recordings)})

    def _edit_frame(self, query: Query) -> Response:
        with self._edit_lock:
            if query["action"] == "undo":
                frame_id = self._edit_history.undo_edit()
            else:
                frame_id = self._get_index().get_frame(query["id"]).record.id
                self._edit_history.apply_edit(query["action"], frame_id)
            self._get_index().reload_frame(frame_id)
        return self._describe_frame({"id": frame_id})


def _encode_json(document: dict[str, Any]) -> Response:
    return Response(json.dumps(document, separators=(",", ":")).encode(), "application/json")
