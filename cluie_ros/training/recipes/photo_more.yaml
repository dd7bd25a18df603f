# The second part of the `photo` weights' recipe; it starts from the result of `photo`, given with --init.
# Colour is learnt on many small images, and detail on whole ones as the rate falls.
network: {levels: {}}
optimizer: muon
muon_gain: 4
weight_decay: 0.05
warmup_steps: 60
average: 0.997
seed: 5
loss: rms
ssim_weight: 0.25
bfloat16: true
sources:
  uieb: {share: 0.36, crop: 0.75, degrade: 0.35}
  lsui: {crop: 0.9}
validate_every: 500
stages:
  - batches: ["16@64 + 4@128", "16@64 + 7@96", "16@64 + 4@128", "16@64 + 1@256"]
    steps: 1500
    rate: [1.0e-3, 7.0e-4]
  - batches: ["16@64 + 4@128", "1@256 + 7@96"]
    steps: 800
    rate: [7.0e-4, 3.6e-4]
  - batches: ["1@256 + 4@128", "1@256 + 16@64", "7@96 + 4@128"]
    steps: 600
    rate: [3.6e-4, 1.5e-4]
  - batches: ["1@256 + 4@128"]
    steps: 400
    rate: [1.5e-4, 1.0e-5]
