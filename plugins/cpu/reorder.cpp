#include "reorder.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace cluie {
namespace {

constexpr int kPieceFloats = 24 << 10;  // of the features, a task
constexpr int kCachedTokens = 32;       // summed straight after they are labelled
constexpr double kAlpha = 0.5;

struct Prototype {
  int cluster;
  std::vector<double> feature;
  double length, x, y;
};

// Eq. 5.
double relation(const Prototype& p, const Prototype& q) {
  const double dot = std::inner_product(p.feature.begin(), p.feature.end(), q.feature.begin(), 0.0);
  const double cosine = dot / std::max(p.length * q.length, 1e-12);
  return kAlpha * cosine + (1 - kAlpha) * std::exp(-std::hypot(p.x - q.x, p.y - q.y));
}

}  // namespace

void Reorder::cluster(const float* x, Shape shape, int clusters, Pool& pool) {
  shape_ = shape;
  clusters_ = clusters;
  kmeans_.fit(x, shape, clusters, pool);
  const int piece_tokens = ceil_div(ceil_div(kPieceFloats, shape.channels), 64) * 64;
  const int pieces = ceil_div(shape.tokens(), piece_tokens);
  labels_.resize(shape.tokens() + 8);
  sums_.assign(size_t(pieces) * clusters * shape.channels, 0.f);
  pool.run(pieces, [&](int piece, int) {
    const int end = std::min(shape.tokens(), (piece + 1) * piece_tokens);
    for (int first = piece * piece_tokens; first < end; first += kCachedTokens) {
      const int count = std::min(kCachedTokens, end - first);
      const float* rows = x + size_t(first) * shape.channels;
      kmeans_.assign(rows, count, &labels_[first]);
      add_by_label(rows, &labels_[first], count, shape.channels, &sums_[size_t(piece) * clusters * shape.channels]);
    }
  });
}

void Reorder::trace(int32_t* order) {
  moments_.assign(clusters_, {});
  components_.find(labels_.data(), shape_.height, shape_.width, moments_);
  rank_clusters();
  components_.trace(ranks_.data(), order);
}

// Eq. 4 to 6.
void Reorder::rank_clusters() {
  const size_t channels = shape_.channels;
  std::vector<Prototype> held;
  for (int k = 0; k < clusters_; ++k) {
    const double count = moments_[k].count;
    if (count == 0) continue;
    std::vector<double> feature(channels);
    for (size_t at = k * channels; at < sums_.size(); at += clusters_ * channels) {
      for (size_t c = 0; c < channels; ++c) feature[c] += sums_[at + c];
    }
    for (double& value : feature) value /= count;
    const double length = std::sqrt(std::inner_product(feature.begin(), feature.end(), feature.begin(), 0.0));
    held.push_back({k, std::move(feature), length, moments_[k].sum_x / count / std::max(shape_.width - 1, 1),
                    moments_[k].sum_y / count / std::max(shape_.height - 1, 1)});
  }
  const int count = held.size();
  double relations[kMaxClusters][kMaxClusters] = {}, totals[kMaxClusters] = {};
  for (int p = 0; p < count; ++p) {
    for (int q = p + 1; q < count; ++q) relations[p][q] = relations[q][p] = relation(held[p], held[q]);
    totals[p] = std::accumulate(relations[p], relations[p] + count, 0.0);
  }
  ranks_.assign(clusters_, -1);
  const double* scores = totals;
  for (int place = 0; place < count; ++place) {
    int best = -1;
    for (int p = 0; p < count; ++p) {
      if (ranks_[held[p].cluster] < 0 && (best < 0 || scores[p] > scores[best])) best = p;
    }
    ranks_[held[best].cluster] = place;
    scores = relations[best];
  }
  int place = count;
  for (int32_t& rank : ranks_) {
    if (rank < 0) rank = place++;
  }
}

}  // namespace cluie
