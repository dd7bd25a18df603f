// Semantic token grouping, Eq. 2 and 3: steps 1 and 2 of the reorder contract.
#pragma once

#include <vector>

#include "pool.h"
#include "shape.h"
#include "simd.h"

namespace cluie {

constexpr int kMaxClusters = 32;

class KMeans {
 public:
  void fit(const float* x, Shape shape, int clusters, Pool& pool);

  // The nearest centre of each of `count` tokens, which need not be normalised.
  void assign(const float* x, int count, uint8_t* labels) const { assign(x, count, labels, false); }

 private:
  void assign(const float* x, int count, uint8_t* labels, bool normalised) const;
  void move_centres(int pieces);

  int channels_ = 0, clusters_ = 0, vectors_ = 0;
  std::vector<float> sample_, sums_, centres_;
  std::vector<uint8_t> labels_;
  std::vector<int> counts_;
  std::vector<bool> alive_;
  // A cluster's squared distance from z is, but for a term shared by all, offset + z . direction.
  std::vector<Vec> offsets_;       // (vectors); a lane is a cluster
  std::vector<float> directions_;  // (vectors, channels, lanes), woven as project() reads it
};

// Adds each of `count` rows to the row of `sums` that its label names.
void add_by_label(const float* x, const uint8_t* labels, int count, int channels, float* sums);

}  // namespace cluie
