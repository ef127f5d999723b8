# deeplabv3plus-wff for as long as lite_nyu.yaml takes.
base: quick
max_steps: 1950
