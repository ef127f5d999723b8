"""The write side of color and depth: shards, and the catalog rows that locate their slots."""

import secrets
import sqlite3
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from mjuglass.core import Array, CorruptDataError, Size
from mjuglass.dataset.intrinsics import fit_calibration
from mjuglass.dataset.storage import catalog, shards
from mjuglass.dataset.storage.codecs import DEPTH_CODEC
from mjuglass.dataset.storage.encoding import EncodedImages
from mjuglass.dataset.storage.rows import STATISTICS_COLUMNS


class NewPixels(NamedTuple):
    """Color and depth that are ready to be stored.

    Attributes:
        frame_id: The frame that they belong to, which need not exist yet.
        input_digest: Identifies the input that they were decoded from, so that it is decoded once.
        images: The encoded arrays.
        source_size: The size before resizing.
        calibration: The camera's calibration as JSON.
    """

    frame_id: str
    input_digest: str
    images: EncodedImages
    source_size: Size
    calibration: str | None


class StoredPixels(NamedTuple):
    """A stored version of a frame's color and depth. See `NewPixels`."""

    number: int
    frame_id: str
    rgb_digest: str
    depth_digest: str | None
    source_size: Size
    is_purged: bool


class PixelStore:
    """Writes shards within a transaction.

    Pixels are not versioned: they are committed at once, and readers see them only when a frame's
    state refers to them. An interrupted import therefore resumes from them.
    """

    def __init__(
        self, connection: sqlite3.Connection, directory: Path, size: Size, revision: int
    ) -> None:
        self._connection = connection
        self._directory = directory / catalog.SHARD_DIRECTORY_NAME
        self._size = size
        self._revision = revision

    def get_pixels(self, number: int) -> StoredPixels:
        """Return the pixels with `number`."""
        return _parse_pixels(self._select_row(number))

    def find_pixels(self, input_digest: str) -> StoredPixels | None:
        """Return the latest pixels that were decoded from the input with `input_digest`."""
        query = "SELECT * FROM pixels WHERE input_digest = ? ORDER BY number DESC"
        row = self._connection.execute(query, [input_digest]).fetchone()
        return _parse_pixels(row) if row else None

    def read_depth(self, number: int) -> Array:
        """Decode the uint16 depth, in millimeters, of the pixels with `number`.

        Raises:
            CorruptDataError: If it is missing or fails its checksum.
        """
        row = self._select_row(number)
        path = self._directory / Path(row["shard"]).name
        try:
            chunk = shards.read_chunk(path, row["depth_offset"], row["depth_bytes"])
            return DEPTH_CODEC.decode(chunk, self._size)
        except (OSError, ValueError) as error:
            raise CorruptDataError(f"frame {row['frame']}: {error}.", path) from error

    def read_thumbnail(self, number: int) -> bytes | None:
        """Return the gray thumbnail of the pixels with `number`, or None if they were purged."""
        query = "SELECT (SELECT grey FROM thumbnails WHERE pixels = ?)"
        thumbnail: bytes | None = self._connection.execute(query, [number]).fetchone()[0]
        return thumbnail

    def add_pixels(self, batch: Sequence[NewPixels]) -> None:
        """Write `batch` as one shard, and commit its rows."""
        shard = self._write_shard(
            [
                shards.Slot(pixels.frame_id, pixels.images.rgb_chunk, pixels.images.depth_chunk)
                for pixels in batch
            ]
        )
        self._register_shard(shard)
        for pixels, slot_columns in zip(batch, shard.slot_columns, strict=True):
            images = pixels.images
            number = catalog.insert_row(
                self._connection,
                "pixels",
                frame=pixels.frame_id,
                input_digest=pixels.input_digest,
                rgb_digest=images.rgb_digest,
                depth_digest=images.depth_digest,
                source_width=pixels.source_size.width,
                source_height=pixels.source_size.height,
                calibration=self._intern_calibration(
                    fit_calibration(pixels.calibration, self._size)
                ),
                **slot_columns,
            )
            statistics = dict(zip(STATISTICS_COLUMNS, images.statistics, strict=True))
            catalog.insert_row(self._connection, "looks", pixels=number, **statistics)
            catalog.insert_row(self._connection, "thumbnails", pixels=number, grey=images.thumbnail)
        self._connection.commit()

    def purge_frames(self, frame_ids: Collection[str]) -> None:
        """Rewrite the shards that contain these frames, without them.

        All new shards are written first. They replace the old ones in the transaction's commit.
        """
        self.discard_unused_shards()
        query = "SELECT shard FROM pixels WHERE frame = ? AND shard IS NOT NULL"
        shard_names = {
            name
            for frame_id in frame_ids
            for (name,) in self._connection.execute(query, [frame_id])
        }
        new_shards = []
        row_changes = []
        for name in sorted(shard_names):
            rows = self._connection.execute(
                "SELECT * FROM pixels WHERE shard = ?", [name]
            ).fetchall()
            purged_rows = [row for row in rows if row["frame"] in frame_ids]
            row_changes += [(row, dict.fromkeys(shards.SLOT_COLUMNS)) for row in purged_rows]
            if kept_rows := [row for row in rows if row["frame"] not in frame_ids]:
                shard = self._write_shard(
                    [shards.read_slot(self._directory, row) for row in kept_rows]
                )
                new_shards.append(shard)
                # The old CRCs are kept, so that corruption which was copied is still detected.
                row_changes += [
                    (row, columns | {"rgb_crc": row["rgb_crc"], "depth_crc": row["depth_crc"]})
                    for row, columns in zip(kept_rows, shard.slot_columns, strict=True)
                ]
        for shard in new_shards:
            self._register_shard(shard)
        for row, changes in row_changes:
            catalog.update_row(self._connection, "pixels", row, **changes)
        for name in shard_names:
            self._discard_shard(name)
        for frame_id in frame_ids:
            self._delete_derived_rows("frame", frame_id)

    def discard_unused_shards(self) -> None:
        """Discard the shards of imports that were interrupted and not resumed."""
        query = """
            SELECT name FROM shards
            EXCEPT SELECT shard FROM pixels WHERE number IN (SELECT pixels FROM states)
        """
        for (name,) in self._connection.execute(query).fetchall():
            self._delete_derived_rows("shard", name)
            self._connection.execute("DELETE FROM pixels WHERE shard = ?", [name])
            self._discard_shard(name)

    def delete_discarded_files(self) -> None:
        """Commit, and then delete the files that the `discards` table lists."""
        self._connection.commit()
        for (name,) in self._connection.execute("SELECT name FROM discards").fetchall():
            path = self._directory / Path(name).name
            for file in (path, *path.parent.glob(f".{path.name}.*.partial")):
                file.unlink(missing_ok=True)
            self._connection.execute("DELETE FROM discards WHERE name = ?", [name])
        self._connection.commit()

    def _select_row(self, number: int) -> sqlite3.Row:
        query = "SELECT * FROM pixels WHERE number = ?"
        row: sqlite3.Row = self._connection.execute(query, [number]).fetchone()
        return row

    def _write_shard(self, slots: Sequence[shards.Slot]) -> shards.Shard:
        name = f"{self._revision:05d}-{secrets.token_hex(6)}.h5"
        # Only listed files are ever deleted, so a new one is listed until it is registered.
        catalog.insert_row(self._connection, "discards", name=name)
        self._connection.commit()
        return shards.write_shard(self._directory / name, slots, self._size)

    def _register_shard(self, shard: shards.Shard) -> None:
        self._connection.execute("DELETE FROM discards WHERE name = ?", [shard.name])
        catalog.insert_row(
            self._connection, "shards", name=shard.name, bytes=shard.byte_count, sha256=shard.sha256
        )

    def _discard_shard(self, name: str) -> None:
        self._connection.execute("DELETE FROM shards WHERE name = ?", [name])
        catalog.insert_row(self._connection, "discards", name=name)

    def _delete_derived_rows(self, column: Literal["shard", "frame"], value: str) -> None:
        subquery = f"SELECT number FROM pixels WHERE {column} = ?"
        for table in ("looks", "thumbnails"):
            self._connection.execute(f"DELETE FROM {table} WHERE pixels IN ({subquery})", [value])

    def _intern_calibration(self, text: str | None) -> int | None:
        if text is None:
            return None
        query = "SELECT number FROM calibrations WHERE json = ?"
        row = self._connection.execute(query, [text]).fetchone()
        return row[0] if row else catalog.insert_row(self._connection, "calibrations", json=text)


def _parse_pixels(row: sqlite3.Row) -> StoredPixels:
    return StoredPixels(
        number=row["number"],
        frame_id=row["frame"],
        rgb_digest=row["rgb_digest"],
        depth_digest=row["depth_digest"],
        source_size=Size(row["source_width"], row["source_height"]),
        is_purged=row["shard"] is None,
    )
