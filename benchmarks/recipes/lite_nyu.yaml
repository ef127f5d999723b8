# lite on nyu-glass, which has few frames, little glass and depth without holes.
base: paper
epochs: 16
learning_rate: 0.001
glass_weight: 3
splice: 0.6
depth_faults: 0.08
validations: 2
