from . import frame_codec as frame_codec
from .chunks import McapMessage as McapMessage, PackedChunk as PackedChunk, pack_chunk as pack_chunk
from .frame_codec import (
    decode_frame as decode_frame,
    encode_camera_infos as encode_camera_infos,
    read_document as read_document,
    read_frame_header as read_frame_header,
)
from .reader import (
    ChunkLocation as ChunkLocation,
    FileScan as FileScan,
    estimate_lost_seconds as estimate_lost_seconds,
    find_last_frames as find_last_frames,
    scan_file as scan_file,
    unpack_chunk as unpack_chunk,
)
from .schema import (
    CAMERA_CHANNELS as CAMERA_CHANNELS,
    FORMAT_VERSION as FORMAT_VERSION,
    RIG_CHANNELS as RIG_CHANNELS,
    ChannelSpec as ChannelSpec,
    EventType as EventType,
    FrameHeader as FrameHeader,
    Topic as Topic,
    get_topic_id as get_topic_id,
)
from .writer import (
    ChunkSink as ChunkSink,
    RecordingWriter as RecordingWriter,
    get_usable_bytes as get_usable_bytes,
)
