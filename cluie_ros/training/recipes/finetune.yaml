# For a few hundred pairs of your own water, from weights given with --init. --minutes shortens it to fit.
optimizer: muon
muon_gain: 4
weight_decay: 0.03
warmup_steps: 30
average: 0.99
loss: rms
ssim_weight: 0.15
guard_share: 0.06
sources:
  "": {crop: 0.7, degrade: 0.3}  # the empty word is in every set's name
validate_every: 100
held_out: 8
stages:
  - batches: ["4@64 + 1@128", "2@64 twice + 1@128"]
    steps: 600
    steadiness: 5
    rate: [3.0e-4, 1.5e-4]
    validation_size: 128
  - batches: ["1@256 + 2@128 twice"]
    steps: 200
    steadiness: 5
    rate: [1.5e-4, 1.0e-5]
