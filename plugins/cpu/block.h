// The CRWKV block in two fused passes, one on each side of the reorder.
#pragma once

#include "dmlp.h"
#include "parameters.h"
#include "profile.h"
#include "reorder.h"
#include "wkv.h"

namespace cluie {

// Every block's token order, end to end, for holding one back end against another.
struct OrderLog {
  int32_t* next = nullptr;  // null in an ordinary run
  bool given = false;       // whether the blocks read their orders here, or write them
};

// What all blocks share.
struct Workspace {
  explicit Workspace(int threads) : pool(threads), scratch(pool.threads()) {}

  void reserve(Shape shape);

  Pool pool;
  std::vector<Buffer<float>> scratch;  // one a thread
  Buffer<float> normed, minima, local;
  Buffer<float> projected;  // each token's key, value and receptance
  Buffer<int32_t> order;
  DarkResponse dark;
  Reorder reorder;
  WkvScan scan;
  OrderLog order_log;
  Profile profile;
};

struct LayerNorm {
  LayerNorm(Parameters& parameters, int channels)
      : weight(parameters.vector(channels)), bias(parameters.vector(channels)) {}

  void apply(const float* x, int count, float* out) const;

  std::vector<float> weight, bias;
};

class Block {
 public:
  Block(Parameters& parameters, int channels, int window, int clusters);

  // Fills the workspace's `normed` and `minima` for the first block of a stage.
  void enter(const float* x, Shape shape, Workspace& work) const;

  // Updates `x` in place, and does what enter() would for the `next` block while the tokens are in cache.
  void run(float* x, Shape shape, const Block* next, Workspace& work) const;

 private:
  void find_order(Shape shape, Workspace& work) const;
  void project(int tile, int thread, Shape shape, Workspace& work) const;
  void mix(int chunk, int thread, float* x, const Block* next, Workspace& work) const;

  int channels_, window_, clusters_;
  // In the order of the stored parameters.
  LayerNorm spatial_norm_;
  std::vector<float> taps_;
  float scale_;
  std::vector<float> mixes_, reach_;  // (3, 2, C), and exp(theta)
  PackedMatrix projections_[3], output_;  // key, value and receptance
  LayerNorm channel_norm_;
  PackedMatrix expand_, contract_, channel_receptance_;
};

}  // namespace cluie
