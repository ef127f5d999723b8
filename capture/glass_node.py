"""A ROS 2 node that publishes glass as a laser scan. UNTESTED: it has never been run under ROS.

python glass_node.py --ros-args -p model:=glass.onnx -p height_mm:=200.0 -p pitch_degrees:=0.0

Remap `color`, `depth` (aligned, 16UC1 millimeters) and `camera_info` to your driver's topics.
"""

import message_filters
import rclpy
from cv_bridge import CvBridge
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import CameraInfo, Image, LaserScan

from mjuglass import Intrinsics, ObstacleFinder, Predictor

INPUT_TYPES = {"color": Image, "depth": Image, "camera_info": CameraInfo}
SUPPORTED_DISTORTION_MODELS = ("", "plumb_bob", "rational_polynomial")
QUEUE_SIZE = 2
MAX_SKEW_SECONDS = 0.03


class GlassNode(Node):
    """Subscribes to one RGB-D camera, and publishes `glass/scan`."""

    def __init__(self) -> None:
        super().__init__("glass")
        self.predictor = Predictor.load(self.declare_parameter("model", "glass.onnx").value)
        # No defaults, because a guessed pose would give wrong distances.
        double_type = rclpy.Parameter.Type.DOUBLE
        self.height_mm = self.declare_parameter("height_mm", double_type).value
        self.pitch_degrees = self.declare_parameter("pitch_degrees", double_type).value
        if self.height_mm is None or self.pitch_degrees is None:
            raise SystemExit("Set the parameters height_mm and pitch_degrees.")
        self.scan_frame = self.declare_parameter("frame", "cam1_level").value
        self.finder: ObstacleFinder | None = None
        self.bridge = CvBridge()
        self.publisher = self.create_publisher(LaserScan, "glass/scan", qos_profile_sensor_data)
        subscribers = [
            message_filters.Subscriber(
                self, message_type, topic, qos_profile=qos_profile_sensor_data
            )
            for topic, message_type in INPUT_TYPES.items()
        ]
        self.synchronizer = message_filters.ApproximateTimeSynchronizer(
            subscribers, QUEUE_SIZE, MAX_SKEW_SECONDS
        )
        self.synchronizer.registerCallback(self.publish_scan)

    def publish_scan(self, color: Image, aligned_depth: Image, info: CameraInfo) -> None:
        """Find the glass in one synchronized frame, and publish it."""
        if self.finder is None:
            self.finder = ObstacleFinder(read_intrinsics(info), self.height_mm, self.pitch_degrees)
        rgb = self.bridge.imgmsg_to_cv2(color, "rgb8")
        depth = self.bridge.imgmsg_to_cv2(aligned_depth)
        obstacles = self.finder(depth, self.predictor(rgb, depth))
        scan = LaserScan(**obstacles.scan_fields(), ranges=obstacles.cautious_ranges.tolist())
        scan.header.stamp = color.header.stamp
        scan.header.frame_id = self.scan_frame
        self.publisher.publish(scan)


def read_intrinsics(info: CameraInfo) -> Intrinsics:
    """Return the intrinsics in `info`.

    Raises:
        SystemExit: If its distortion model is not supported.
    """
    if info.distortion_model not in SUPPORTED_DISTORTION_MODELS:
        raise SystemExit(f"The distortion model {info.distortion_model} is not supported.")
    fx, _, cx, _, fy, cy = info.k[:6]
    return Intrinsics(
        width=info.width, height=info.height, fx=fx, fy=fy, cx=cx, cy=cy, distortion=tuple(info.d)
    )


if __name__ == "__main__":
    rclpy.init()
    rclpy.spin(GlassNode())
