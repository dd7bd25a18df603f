# One small budget for the variants of the paper's Tables III to VII, with levels off as in the paper.
# Choose one with --set network.order=raster and the like; docs/training.md lists them.
optimizer: muon
muon_gain: 4
weight_decay: 0.03
warmup_steps: 15
average: 0.9
loss: rms
validate_every: 1000
stages:
  - batches: ["8@32 + 2@64"]
    steps: 120
    rate: [2.0e-3, 1.0e-4]
    validation_size: 64
