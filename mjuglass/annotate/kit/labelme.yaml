# Settings for labelme 6 and later: labelme DIRECTORY --config labelme.yaml
auto_save: true
keep_prev: false
labels: [glass, _background_, __ignore__]
flags: [no_glass]
validate_label: exact
sort_labels: false
