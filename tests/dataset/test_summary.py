def test_summary_counts_frames_by_camera(split_template):
    summary = split_template.read_status().summary
    assert summary.frame_count == 40
    assert summary.camera_counts == {"cam1": 20, "cam2": 20}


def test_summary_measures_glass_and_valid_depth(split_template):
    # In every frame, glass covers half of each edge, and exactly its depth is invalid.
    summary = split_template.read_status().summary
    assert summary.glass_percent == 25
    assert summary.valid_depth_in_glass_percent == 0
    assert summary.valid_depth_in_background_percent == 100
