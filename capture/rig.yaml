# The paper's rig. Enter your cameras' serials; 'mjuglass doctor' prints them.
cameras:
  cam1:
    serial: FIRST-SERIAL
    height_mm: 200
    pitch_degrees: 0
  cam2:
    serial: SECOND-SERIAL
    height_mm: 950
    pitch_degrees: 45      # down from level
    # calibration: cam2.json   # overrides the device's calibration; relative to this file
