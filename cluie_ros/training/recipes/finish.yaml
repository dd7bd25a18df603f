# The second part of the `research` weights' recipe; it starts from the result of `shipped`, given with --init.
# Every step holds an image at 256x256, and none is cropped: an enlarged crop is softer than what a camera gives.
optimizer: muon
muon_gain: 4
weight_decay: 0.03
warmup_steps: 30
average: 0.995
loss: rms
ssim_weight: 0.7
guard_share: 0.06
bfloat16: true
sources:
  uieb: {share: 0.42, degrade: 0.25}
validate_every: 300
stages:
  - batches: ["1@256 + 4@128", "1@256 + 8@64 twice", "1@256 + 16@64", "1@256 + 2@128 twice"]
    steps: 3000
    rate: [6.0e-4, 1.0e-5]
    steadiness: 4
