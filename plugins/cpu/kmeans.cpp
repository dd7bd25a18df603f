#include "kmeans.h"

#include "rows.h"

namespace cluie {
namespace {

constexpr int kSampleTarget = 1024;
constexpr int kLloydSteps = 4;
constexpr int kPiece = 128;  // samples a task
constexpr float kEpsilon = 1e-6f;
constexpr float kUnreachable = 1e30f;

int sample_stride(int tokens) {
  int stride = 1;
  while (int64_t(stride) * stride * kSampleTarget < tokens) ++stride;
  return stride;
}

void normalise(float* x, int count, int channels) {
  for (int first = 0; first < count; first += kLanes) {
    float* rows = x + size_t(first) * channels;
    const Vec scales = 1.f / (RowGroup(rows, count - first, channels).norms() + kEpsilon);
    for (int i = 0; i < std::min(kLanes, count - first); ++i, rows += channels) {
      for (int c = 0; c < channels; c += kLanes) store(rows + c, load(rows + c) * scales[i]);
    }
  }
}

// Where a Wide is two Vecs, each cluster has two lanes in it, for an even and an odd channel.
constexpr int kTogether = kWideLanes / kLanes;

// Lane k of products[i] gets row i times cluster k's direction.
CLUIE_INLINE void project(const RowGroup& group, const float* directions, Vec (&products)[kLanes]) {
  Wide sums[kLanes] = {};
  for (int c = 0; c < group.channels; c += kTogether) {
    const Wide direction = load<Wide>(directions + c * kLanes);
    CLUIE_UNROLL
    for (int i = 0; i < kLanes; ++i) sums[i] += spread_together(group.rows[i] + c) * direction;
  }
#ifdef CLUIE_WIDE
  CLUIE_UNROLL
  for (int i = 0; i < kLanes; i += 2) {
    const Wide both = add_neighbours(sums[i], sums[i + 1]);
    products[i] = low_half(both), products[i + 1] = high_half(both);
  }
#else
  std::copy_n(sums, kLanes, products);
#endif
}

}  // namespace

void add_by_label(const float* x, const uint8_t* labels, int count, int channels, float* sums) {
  for (int token = 0; token < count; ++token, x += channels) {
    float* sum = sums + labels[token] * channels;
    each_vector(channels, [=](ptrdiff_t c, auto lanes) {
      store(sum + c, load<decltype(lanes)>(sum + c) + load<decltype(lanes)>(x + c));
    });
  }
}

void KMeans::fit(const float* x, Shape shape, int clusters, Pool& pool) {
  channels_ = shape.channels;
  clusters_ = clusters;
  vectors_ = ceil_div(clusters, kLanes);
  const int stride = sample_stride(shape.tokens());
  const int columns = ceil_div(shape.width, stride), samples = columns * ceil_div(shape.height, stride);
  const int pieces = ceil_div(samples, kPiece);
  sample_.resize(size_t(samples) * channels_);
  labels_.resize(samples);
  sums_.resize(size_t(pieces) * clusters * channels_);
  centres_.assign(clusters * channels_, 0.f);
  alive_.assign(clusters, false);

  for (int step = 0; step <= kLloydSteps; ++step) {
    pool.run(pieces, [&](int piece, int) {
      const int first = piece * kPiece, count = std::min(kPiece, samples - first);
      float* rows = &sample_[size_t(first) * channels_];
      if (step == 0) {
        for (int i = first; i < first + count; ++i) {
          const size_t token = (size_t(i / columns) * shape.width + i % columns) * stride;
          std::copy_n(x + token * channels_, channels_, &sample_[size_t(i) * channels_]);
          labels_[i] = int64_t(i) * clusters / samples;
        }
        normalise(rows, count, channels_);
      } else {
        assign(rows, count, &labels_[first], true);
      }
      float* sums = &sums_[size_t(piece) * clusters * channels_];
      std::fill_n(sums, clusters * channels_, 0.f);
      add_by_label(rows, &labels_[first], count, channels_, sums);
    });
    move_centres(pieces);
  }
}

void KMeans::move_centres(int pieces) {
  counts_.assign(clusters_, 0);
  for (const uint8_t label : labels_) ++counts_[label];
  for (int k = 0; k < clusters_; ++k) {
    if (counts_[k] == 0) continue;
    alive_[k] = true;
    for (int c = 0; c < channels_; c += kLanes) {
      Vec sum{};
      for (size_t piece = 0; piece < size_t(pieces); ++piece) sum += load(&sums_[(piece * clusters_ + k) * channels_ + c]);
      store(&centres_[k * channels_ + c], sum / float(counts_[k]));
    }
  }
  // Measured from centre 0, so that centres close together are still told apart in FP32.
  offsets_.assign(vectors_, splat(kUnreachable));
  directions_.assign(vectors_ * channels_ * kLanes, 0.f);
  for (int k = 0; k < clusters_; ++k) {
    if (!alive_[k]) continue;
    Vec offset{};
    for (int c = 0; c < channels_; c += kLanes) {
      const Vec centre = load(&centres_[k * channels_ + c]), origin = load(&centres_[c]);
      offset += (centre - origin) * (centre + origin);
      float* direction = &directions_[(k / kLanes * channels_ + c) * kLanes + k % kLanes * kTogether];
      for (int i = 0; i < kLanes; ++i) direction[i / kTogether * kWideLanes + i % kTogether] = 2 * (origin[i] - centre[i]);
    }
    offsets_[k / kLanes][k % kLanes] = sum_lanes(offset);
  }
}

void KMeans::assign(const float* x, int count, uint8_t* labels, bool normalised) const {
  Vec lane_numbers;
  for (int i = 0; i < kLanes; ++i) lane_numbers[i] = i;
  for (int first = 0; first < count; first += kLanes) {
    const RowGroup group(x + size_t(first) * channels_, count - first, channels_);
    prefetch(group.rows[0] + 4 * kLanes * channels_, kLanes * channels_);
    const Vec scales = normalised ? splat(1.f) : 1.f / (group.norms() + kEpsilon);
    Vec best_distance = splat(kUnreachable), best_cluster{};  // a lane is a token; NaN stays in cluster 0
    for (int vector = 0; vector < vectors_; ++vector) {
      const float* directions = &directions_[vector * channels_ * kLanes];
      Vec distances[kLanes], clusters[kLanes];
      project(group, directions, distances);
      CLUIE_UNROLL
      for (int i = 0; i < kLanes; ++i) distances[i] = distances[i] * scales[i] + offsets_[vector];
      const Vec nearest = reduce_rows<min>(distances);
      CLUIE_UNROLL
      for (int i = 0; i < kLanes; ++i) clusters[i] = distances[i] == nearest[i] ? lane_numbers : splat(kLanes);
      const Ints closer = nearest < best_distance;
      best_cluster = closer ? reduce_rows<min>(clusters) + float(vector * kLanes) : best_cluster;
      best_distance = closer ? nearest : best_distance;
    }
    const Ints chosen = __builtin_convertvector(min(best_cluster, splat(clusters_ - 1)), Ints);
    for (int i = 0; i < std::min(kLanes, count - first); ++i) labels[first + i] = chosen[i];
  }
}

}  // namespace cluie
