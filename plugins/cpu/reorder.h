// Clustering-aware semantic dynamic reordering, Eq. 2 to 7.
#pragma once

#include "components.h"
#include "kmeans.h"

namespace cluie {

constexpr int kMaxTokens = 1 << 28;

class Reorder {
 public:
  // Labels every token.
  void cluster(const float* x, Shape shape, int clusters, Pool& pool);

  // Turns the labels into the trajectory, on the calling thread.
  void trace(int32_t* order);

  const uint8_t* labels() const { return labels_.data(); }
  const int32_t* ranks() const { return ranks_.data(); }  // by cluster; those with no tokens come last

 private:
  void rank_clusters();

  Shape shape_{};
  int clusters_ = 0;
  KMeans kmeans_;
  Components components_;
  std::vector<uint8_t> labels_;
  std::vector<float> sums_;  // (pieces, clusters, channels)
  std::vector<Moments> moments_;
  std::vector<int32_t> ranks_;
};

}  // namespace cluie
