// The reorder's workspace, which its three stages hand on: K-means, components, and placing the tokens.
// Every sum that threads share is an integer, so the order in which they add doesn't show in the result.
#pragma once

#include "phases.cuh"

namespace cluie {

constexpr int kLloydSteps = 4;
constexpr int kRounds = kLloydSteps + 2;  // of sums: the starting clusters, each step, and all the tokens
constexpr int kFinalRound = kRounds - 1;
constexpr float kFixedPoint = 1 << 24;    // units to 1, in the sums of features

using Total = unsigned long long;  // the type that atomicAdd takes; read as signed

struct Moments {
  Total count, sum_x, sum_y;

  __device__ void add(const Moments& other) {
    atomicAdd(&count, other.count);
    atomicAdd(&sum_x, other.sum_x);
    atomicAdd(&sum_y, other.sum_y);
  }
};

// The components of one cluster whose centroids lie in one row.
struct Bucket {
  int tokens;
  int last;  // one more than the root of the component that came last, or 0
};

// One image's part of each array; in a kernel, `image` gives a block's own.
struct Trajectory {
  int height, width, channels, clusters;

  // Zeroed by `clear`.
  Total* sums;       // (rounds, clusters, channels)
  int* counts;       // (rounds, clusters)
  Moments* spreads;  // (clusters)
  Bucket* buckets;   // (clusters, height)

  int* ranks;  // (clusters): its place in the trajectory
  // By token. A run is a stretch of one label in one row and one block.
  uint8_t* labels;
  uint8_t* run_lengths;  // at a run's first token, and 0 elsewhere
  int* parents;          // the union-find forest; a root is its component's first token
  int* roots;
  int* row_counts;  // a component's tokens in each of its rows, stored from its start on
  // By root.
  Moments* moments;
  int *columns, *earlier, *starts;  // the centroid's column; the bucket's list; the place in the order

  __host__ __device__ int tokens() const { return height * width; }
  __host__ __device__ int blocks() const { return ceil_div(tokens(), kTokenThreads); }

  // Calls visit(array, its length for one image).
  template <class Visit>
  __host__ __device__ void each_array(Visit& visit) {
    const size_t n = tokens(), k = clusters;
    visit(sums, kRounds * k * channels), visit(counts, kRounds * k), visit(spreads, k), visit(buckets, k * height);
    visit(ranks, k), visit(labels, n), visit(run_lengths, n), visit(parents, n), visit(roots, n), visit(row_counts, n);
    visit(moments, n), visit(columns, n), visit(earlier, n), visit(starts, n);
  }

  struct Advance {
    size_t images;
    template <class T>
    __host__ __device__ void operator()(T*& array, size_t length) { array += images * length; }
  };

  __device__ Trajectory image(Block block) const {
    Trajectory own = *this;
    Advance advance{size_t(block.image)};
    own.each_array(advance);
    return own;
  }

  // By all the threads of one block.
  __device__ void clear() const {
    for (int i = threadIdx.x; i < kRounds * clusters * channels; i += kTokenThreads) sums[i] = 0;
    for (int i = threadIdx.x; i < kRounds * clusters; i += kTokenThreads) counts[i] = 0;
    for (int i = threadIdx.x; i < clusters; i += kTokenThreads) spreads[i] = {0, 0, 0};
    for (int i = threadIdx.x; i < clusters * height; i += kTokenThreads) buckets[i] = {0, 0};
  }

  __device__ Moments run_moments(int token, Total length) const {
    return {length, length * (2 * (token % width) + length - 1) / 2, length * (token / width)};
  }
};

// Enqueues the first stage for `batch` images.
int label_tokens(const void* x, int half, const Trajectory& work, int batch, cudaStream_t stream);

}  // namespace cluie
