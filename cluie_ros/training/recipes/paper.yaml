# The paper's recipe. It names no loss, optimiser, schedule shape or crop: we take L1, AdamW with no
# weight decay, a cosine, and whole images resized to 256x256 and mirrored at random.
seed: 42
optimizer: adamw
loss: l1
clip: 0.001
validate_every: 780
stages:
  - batches: ["6@256"]
    epochs: 1000
    rate: [2.0e-4, 1.0e-6]
    fall: cosine
