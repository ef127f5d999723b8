# large on nyu-glass, which has few frames, little glass and depth without holes.
base: paper
epochs: 18
glass_weight: 3
depth_faults: 0.08
validations: 3
