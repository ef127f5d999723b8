"""Reading recordings with the MCAP project's libraries, which share no code with our reader."""

import json
import struct
from collections import defaultdict
from contextlib import suppress

import numpy as np
from mcap.exceptions import EndOfFile
from mcap.reader import NonSeekingReader, make_reader
from mcap_ros2.decoder import DecoderFactory
from zstandard import ZstdError


def list_recording_files(workspace_root):
    return sorted(workspace_root.glob("recordings/*/*.mcap"))


def read_topics(*paths):
    """Return the messages of finished files by topic, with JSON messages parsed."""
    topics = defaultdict(list)
    for path in paths:
        with path.open("rb") as file:
            reader = make_reader(file, validate_crcs=True, decoder_factories=[DecoderFactory()])
            for schema, channel, _, message in reader.iter_decoded_messages():
                is_json = schema.name == "std_msgs/msg/String"
                topics[channel.topic].append(json.loads(message.data) if is_json else message)
    return topics


def read_workspace_topics(workspace_root):
    return read_topics(*list_recording_files(workspace_root))


def read_growing_topic(workspace_root, topic):
    """Return the messages of one JSON topic of a recording that is still being written."""
    documents = []
    for path in list_recording_files(workspace_root):
        with path.open("rb") as file, suppress(EndOfFile, struct.error, ZstdError):
            reader = NonSeekingReader(file, decoder_factories=[DecoderFactory()])
            for *_, message in reader.iter_decoded_messages([topic], log_time_order=False):
                documents.append(json.loads(message.data))
    return documents


def decode_image(message):
    dtype = {"16UC1": np.uint16, "mono8": np.uint8}[message.encoding]
    return np.frombuffer(message.data, dtype).reshape(message.height, message.width)
